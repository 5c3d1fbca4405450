// Package models holds Behalf's rows, their workspace-scoped queries and its coded errors.
//
// Reads are functions that take a Querier and a workspace id. Writes are methods
// of Change: a transaction that knows its actor, holds the workspace's lock, and
// commits each change together with its admin event.
package models
