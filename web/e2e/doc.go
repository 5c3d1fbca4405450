// Package e2e tests the built binary with real outside programs: Chromium, the MCP Inspector,
// the TypeScript clients and real MCP servers. A test whose program is missing is skipped, except in CI.
//
// With BEHALF_TEST_SCREENSHOTS set to a folder, every inspected page is saved there, wide and narrow.
package e2e
