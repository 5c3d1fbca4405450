package doctor

import "golang.org/x/net/http/httpproxy"

// Machine is what a process finds around it.
type Machine struct {
	// Landlock is its version, or zero.
	Landlock int
	// HasProxy is true if HTTPS_PROXY is set, and HasNoRoute if the system says that no route leads to the internet.
	HasProxy, HasNoRoute bool
}

// ReadMachine looks at this process's. It sends nothing.
func ReadMachine(landlock int) Machine {
	return Machine{Landlock: landlock, HasProxy: httpproxy.FromEnvironment().HTTPSProxy != "", HasNoRoute: hasNoRoute()}
}
