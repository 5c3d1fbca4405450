package fleet

import (
	"maps"
	"sync"
)

// contacts counts the discoveries that are under way, by connection id.
type contacts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *contacts) begin(connectionID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[connectionID]++
}

func (c *contacts) end(connectionID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[connectionID]--
	if c.counts[connectionID] == 0 {
		delete(c.counts, connectionID)
	}
}

func (c *contacts) underWay() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}
