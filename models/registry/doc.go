// Package registry knows which tools exist: the built-in ones, declared over API
// routes, and those that connections offer. It stores connections, names and pins
// their tools, applies admins' settings, and assembles the policy.State that decisions read.
package registry
