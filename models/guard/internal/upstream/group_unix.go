//go:build unix

package upstream

import "syscall"

var inheritedEnv = []string{"PATH", "HOME"}

// processGroup is the group that a child leads; see processAttributes.
type processGroup struct{ id int }

func newProcessGroup(leader int) (*processGroup, error) { return &processGroup{leader}, nil }

// Signalling fails only when no member is left.
func (g *processGroup) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *processGroup) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }
