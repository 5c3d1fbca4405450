// A server of the official TypeScript SDK whose streams can be resumed. Its one tool says how often it has run.
const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { createRequire } = require("node:module");
const load = createRequire(process.argv[2] + "/");
const { McpServer } = load("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = load("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { InMemoryEventStore } = load("@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js");

let runs = 0;
const sessions = new Map();

async function open() {
  const server = new McpServer({ name: "resumable", version: "1" });
  server.registerTool("count", { annotations: { destructiveHint: false } }, async (call) => {
    call.closeSSEStream();
    const text = `run ${++runs}`;
    await new Promise((resolve) => setTimeout(resolve, 100));
    return { content: [{ type: "text", text }] };
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    eventStore: new InMemoryEventStore(),
    retryInterval: 20,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

createServer(async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await open());
  await transport.handleRequest(request, response);
}).listen(0, "127.0.0.1");
