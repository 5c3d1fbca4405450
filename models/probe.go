package models

// Probe is what one contact with a connection found. Its text is masked.
type Probe struct {
	Outcome ProbeOutcome
	// Problem is why it failed.
	Problem string
	// Tools is how many it listed.
	Tools int
	Hindrances
}

// ProbeOutcome is how a probe ended.
type ProbeOutcome int

// The outcomes.
const (
	ProbeUnanswered     ProbeOutcome = iota // within the time that it was given
	ProbeAnswered                           // with a list
	ProbeReached                            // an API answered, but its tools are from a document
	ProbeFailed                             // as Problem says
	ProbeNoAccount                          // each member has their own, and there is none to list as
	ProbeAccountRefused                     // the one member's own, as whom it is listed
	ProbeTokenStale                         // only a renewed token would tell, and renewing is a change
)

// Hindrances is what is in the way of a local server's processes.
type Hindrances struct {
	// Denied is the last such path, or nil.
	Denied *DeniedPath
	// Warnings are sentences on named paths of which it gets less than it was given. Each says what to change.
	Warnings []string
}

// NeverAllowed is what is said of a denied path that no line of the apply file allows.
const NeverAllowed = "Nothing can allow that, since it would open Behalf's own files to the server. " +
	"Have the server use another path."

// DeniedPath is a path that a local server's sandbox refused it.
type DeniedPath struct {
	Path string
	// Allow is the line of the apply file that allows it, if any does. Caution is what that gives away.
	Allow, Caution string
}
