package doctor

import (
	"github.com/behalf-gateway/behalf/models"
	"github.com/behalf-gateway/behalf/models/policy"
)

const getLandlock = "Run Behalf on Linux 5.13 or later, with landlock in the kernel's lsm= list. " +
	"A container must allow its system calls."

// landlockGaps are what a kernel leaves open before each version.
var landlockGaps = []struct {
	closedIn int
	what     string
}{{3, "truncating files"}, {6, "signals"}, {9, "connecting to Unix sockets"}}

func landlockFinding(version int, hasLocalServers bool) Finding {
	switch {
	case version == 0 && hasLocalServers:
		return found(Warning, "This system has no Landlock, so it cannot confine local servers.").fix(getLandlock)
	case version == 0:
		return found(OK, "This system has no Landlock. No local server was found that would need it.")
	}
	var gaps []string
	for _, gap := range landlockGaps {
		if version < gap.closedIn {
			gaps = append(gaps, gap.what)
		}
	}
	if gaps == nil {
		return found(OK, "Landlock version %d confines local servers.", version)
	}
	return found(OK, "Landlock version %d confines local servers. It does not cover %s.", version,
		models.JoinWords(gaps))
}

func isLocalServer(c *policy.Connection) bool { return len(c.Command) > 0 && !c.Disabled }

func unconfinedFindings(state *policy.State, landlock int) (findings []Finding) {
	const text = "%s runs unconfined, because %s. It can read whatever Behalf can, the secret key too."
	for _, c := range state.Connections {
		switch {
		case !isLocalServer(c):
		case c.Unconfined:
			findings = append(findings, found(Warning, text, c.Name, "its sandbox is turned off").
				fix("Give the connection this line in the apply file, and the paths that it needs:").
				line("sandbox: true"))
		case landlock == 0:
			findings = append(findings, found(Warning, text, c.Name, "this system has no Landlock").
				fix("Get Landlock, or run that server elsewhere and connect it by its url."))
		}
	}
	return findings
}
