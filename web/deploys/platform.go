package deploys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
)

// FirstConfig is each service's configuration until a call replaces it.
const FirstConfig = "replicas: 6\ntimeout: 5s\nretries: 2\nlog_level: info\n"

type service struct {
	Version, Config string
	Restarts        int
}

// platform is saved after each change, since its process is stopped when idle.
type platform struct {
	path     string
	mu       sync.Mutex
	services map[string]service
}

func openPlatform(path string) (*platform, error) {
	p := &platform{path: path, services: map[string]service{}}
	for _, name := range []string{"billing", "checkout", "search", "storefront"} {
		p.services[name] = service{Version: "2.3.0", Config: FirstConfig}
	}
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return nil, err
	}
	return p, json.Unmarshal(saved, &p.services)
}

func (p *platform) get(name string) (service, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.find(name)
}

func (p *platform) find(name string) (service, error) {
	s, found := p.services[name]
	if !found {
		return s, fmt.Errorf("there is no service named %q", name)
	}
	return s, nil
}

func (p *platform) update(name string, change func(*service)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, err := p.find(name)
	if err != nil {
		return err
	}
	change(&s)
	p.services[name] = s
	text, err := json.Marshal(p.services)
	if err != nil {
		return err
	}
	// The process may be killed at any moment.
	if err := os.WriteFile(p.path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(p.path+".new", p.path)
}
