// Package policy decides whether a call may run.
//
// Decide is pure: it reads Facts and does no I/O. The live call, the tool list, the dashboard
// and explain all ask it, on facts from NewFacts, so they cannot disagree. The gates run in the
// order of the table in gates.go, and the first refusal wins.
package policy
