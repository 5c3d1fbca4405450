# The scenarios of the MCP conformance suite that fail through the gateway, by revision, and why.
# The test fails if any other does, or if one of these passes.
"2025-11-25":
  completion-complete: &completion Completion is for the arguments of prompts and resources, which are not served.
  prompts-list: &prompts Prompts are neither advertised nor served.
  prompts-get-simple: *prompts
  prompts-get-with-args: *prompts
  prompts-get-embedded-resource: *prompts
  prompts-get-with-image: *prompts
  resources-list: &resources Resources are neither advertised nor served.
  resources-read-text: *resources
  resources-read-binary: *resources
  resources-templates-read: *resources
  resources-subscribe: *resources
  resources-unsubscribe: *resources
"2026-07-28":
  completion-complete: *completion
  prompts-list: *prompts
  prompts-get-simple: *prompts
  prompts-get-with-args: *prompts
  prompts-get-embedded-resource: *prompts
  prompts-get-with-image: *prompts
  input-required-result-non-tool-request: It asks for input through prompts/get, which is not served.
  resources-list: *resources
  resources-read-text: *resources
  resources-read-binary: *resources
  resources-templates-read: *resources
  caching: It also wants cache hints on the lists of prompts and resources, which are not served. Those on tools/list pass.
  tasks-lifecycle: &tasks Tasks are an optional extension, which neither the gateway nor the fixture implements.
  tasks-capability-negotiation: *tasks
  tasks-wire-fields: *tasks
  tasks-request-state-removal: *tasks
  tasks-mrtr-input: *tasks
  tasks-request-headers: *tasks
  tasks-dispatch-and-envelope: *tasks
  tasks-required-task-error: *tasks
  tasks-mrtr-composition: *tasks
