// Package agents tests Behalf with real agents: Claude Code, Codex, Gemini CLI, opencode and mcp-remote. Each is set up
// from the snippets of Connect a client, and talks to a scripted model, which records what it was given to read.
//
// The agents are other people's programs. So the tests run in a network namespace that has only loopback, and give each
// agent a new home and none of this process's environment. That needs Linux.
package agents
