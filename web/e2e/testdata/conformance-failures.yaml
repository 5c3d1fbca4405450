# The scenarios of the MCP conformance suite that fail through the gateway, by revision, and why.
# The test fails if any other does, or if one of these passes.
"2025-11-25": {}
"2026-07-28":
  tasks-lifecycle: &tasks Tasks are an optional extension, which neither the gateway nor the fixture implements.
  tasks-capability-negotiation: *tasks
  tasks-wire-fields: *tasks
  tasks-request-state-removal: *tasks
  tasks-mrtr-input: *tasks
  tasks-request-headers: *tasks
  tasks-dispatch-and-envelope: *tasks
  tasks-required-task-error: *tasks
  tasks-mrtr-composition: *tasks
