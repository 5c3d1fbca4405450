package models

import (
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Masked stands where a secret was.
const Masked = "[masked]"

// Masking says, by name, which of a connection's values are masked where a tool repeats them.
type Masking struct {
	// Plain and Secret overrule what a name and its value look like.
	Plain  []string `json:"plain,omitempty"`
	Secret []string `json:"secret,omitempty"`
	// Whole and Partly are the outcome, for the variables and headers.
	Whole  []string `json:"whole,omitempty"`
	Partly []string `json:"partly,omitempty"`
}

// UnmaskedNames lists the variables and headers that are not masked, and whatever else is said to be plain.
func (c *Connection) UnmaskedNames() []string {
	names := slices.DeleteFunc(slices.Concat(c.EnvNames, c.HeaderNames, c.Masking.Plain), func(name string) bool {
		return slices.Contains(c.Masking.Whole, name) || slices.Contains(c.Masking.Partly, name)
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// JoinCommand writes a command as a shell would read it, but leaves the brackets of Masked unescaped.
func JoinCommand(words []string) string {
	const standIn = "\x00" // no command holds one
	marked := make([]string, len(words))
	for i, word := range words {
		marked[i] = strings.ReplaceAll(word, Masked, standIn)
	}
	return strings.ReplaceAll(shellquote.Join(marked...), standIn, Masked)
}
