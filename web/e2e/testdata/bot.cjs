// Takes an official TypeScript client from the bare URL to a call, with a bot's id and secret.
const { createRequire } = require("node:module");
const [modules, url, label, clientId, clientSecret] = process.argv.slice(2);
const load = createRequire(modules + "/");

const sdk = label === "v1"
  ? Object.assign({}, ...["index", "streamableHttp", "auth-extensions"].map(name => load(`@modelcontextprotocol/sdk/client/${name}.js`)))
  : load("@modelcontextprotocol/client");

(async () => {
  const authProvider = new sdk.ClientCredentialsProvider({ clientId, clientSecret, expectedIssuer: new URL(url).origin });
  const client = new sdk.Client({ name: label, version: "1" }, label === "v1" ? {} : { versionNegotiation: { mode: "auto" } });
  await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url), { authProvider }));
  console.log("tools", (await client.listTools()).tools.map(tool => tool.name).join(" "));
  console.log("called", (await client.callTool({ name: "whoami", arguments: {} })).content[0].text);
  await client.close();
})().catch(error => console.log("threw", error.message));
