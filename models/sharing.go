package models

// Sharing says who uses one process or session of an MCP server, and so sees whatever state it keeps.
type Sharing string

// The ways of sharing.
const (
	SharingMember Sharing = "member" // each member has their own
	SharingShared Sharing = "shared" // one for all
)

// Paths is what a local server may reach beyond the paths that its arguments and variables name.
type Paths struct {
	Read  []string `json:"read,omitempty" yaml:"read,omitempty,flow"`
	Write []string `json:"write,omitempty" yaml:"write,omitempty,flow"`
}

// IsEmpty reports whether it names no path.
func (p Paths) IsEmpty() bool { return len(p.Read)+len(p.Write) == 0 }

// IsLocal reports whether the connection is to a server that Behalf starts.
func (c *Connection) IsLocal() bool { return len(c.Command) > 0 }
