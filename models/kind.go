package models

// Kind is the protocol that a connection speaks.
type Kind string

// The kinds. Only this file, the connectors and the fleet's map name them. All other code asks for a trait.
const (
	KindMCP     Kind = "mcp"
	KindOpenAPI Kind = "openapi"
	KindSQL     Kind = "sql"
)

// DefaultKind is that of a new connection that names none.
const DefaultKind = KindMCP

// Traits is what sets a kind apart. With none of the flags, it is reached at a URL, with headers.
type Traits struct {
	Kind Kind
	// Label is the kind as a choice in a form, and Protocol as a fact about a connection.
	Label, Protocol string
	// The examples are what an empty form suggests.
	ExampleName, ExampleTool, ExampleURL string
	// MaxCalls is how many calls a new connection takes at once, if that is not the usual number.
	MaxCalls int

	// IsDatabase is true if its address is a DSN, whose account's grants decide what it reaches.
	IsDatabase bool
	// MayBeCommand is true if the gateway can start it as a process, in place of a URL.
	MayBeCommand bool
	// HasDocument is true if its tools come from a document, which also says what each one sends.
	HasDocument bool
	// KeepsSessions is true if state may last between calls, so that it matters who shares it.
	KeepsSessions bool
}

// kinds is in the order in which forms and messages list them.
var kinds = []Traits{
	{
		Kind: KindMCP, Label: "MCP server", Protocol: "MCP",
		ExampleName: "files", ExampleTool: "read_file", ExampleURL: "https://mcp.example.com/mcp",
		MayBeCommand: true, KeepsSessions: true,
	},
	{
		Kind: KindOpenAPI, Label: "OpenAPI app", Protocol: "OpenAPI",
		ExampleName: "git", ExampleTool: "listIssues", ExampleURL: "https://git.example.com/api/v1",
		HasDocument: true,
	},
	{
		Kind: KindSQL, Label: "SQL database", Protocol: "PostgreSQL",
		ExampleName: "warehouse", ExampleTool: "query",
		IsDatabase: true,
		MaxCalls:   10, // each call holds one of the database's connections
	},
}

// Kinds lists every kind.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, row := range kinds {
		all[i] = row.Kind
	}
	return all
}

// Traits returns the kind's row of the table. An unknown kind has no traits.
func (k Kind) Traits() Traits {
	for _, row := range kinds {
		if row.Kind == k {
			return row
		}
	}
	return Traits{}
}

// IsKnown reports whether the kind is in the table. A newer version may have stored one that is not.
func (k Kind) IsKnown() bool { return k.Traits().Kind != "" }
