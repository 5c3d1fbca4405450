// Calls tools through both official TypeScript clients, and prints one line for each answer.
// The clients check results against what was listed, and throw if they do not fit.
const { createRequire } = require("node:module");
const [modules, url, token, ...calls] = process.argv.slice(2);
const load = createRequire(modules + "/");

const v1 = { ...load("@modelcontextprotocol/sdk/client/index.js"), ...load("@modelcontextprotocol/sdk/client/streamableHttp.js") };
const v2 = load("@modelcontextprotocol/client");

(async () => {
  for (const [label, sdk, options] of [["v1", v1, {}], ["v2-legacy", v2, {}], ["v2-modern", v2, { versionNegotiation: { mode: "auto" } }]]) {
    const client = new sdk.Client({ name: label, version: "1" }, options);
    await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: "Bearer " + token } } }));
    await client.listTools();
    for (const call of calls.map(text => JSON.parse(text))) {
      const answer = await client.callTool(call).then(
        result => (result.isError ? "error " : "result ") + result.content.map(item => item.text).join(" ") +
          (result.structuredContent ? " structured " + JSON.stringify(result.structuredContent) : ""),
        error => "threw " + error.code + " " + error.message);
      console.log(label, call.name, answer.replaceAll("\n", " "));
    }
    await client.close();
  }
})();
