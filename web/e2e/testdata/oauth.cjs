// Takes an official TypeScript client from the bare URL through OAuth, printing one line for each step.
// It waits for a line on stdin before its last call, so that the test can revoke its grant.
const { once } = require("node:events");
const { createServer } = require("node:http");
const { createRequire } = require("node:module");
const [modules, url, label] = process.argv.slice(2);
const load = createRequire(modules + "/");

const sdk = label === "v1"
  ? { ...load("@modelcontextprotocol/sdk/client/index.js"), ...load("@modelcontextprotocol/sdk/client/streamableHttp.js") }
  : load("@modelcontextprotocol/client");

(async () => {
  const callback = createServer((_, response) => response.end("Back at the client")).listen(0, "127.0.0.1");
  await once(callback, "listening");
  const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
  const saved = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "TypeScript " + label, redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
    redirectToAuthorization: address => console.log("open " + address),
    invalidateCredentials: () => { delete saved.Tokens; },
  };
  for (const part of ["ClientInformation", "Tokens", "CodeVerifier", "DiscoveryState"]) {
    authProvider[part[0].toLowerCase() + part.slice(1)] = () => saved[part];
    authProvider["save" + part] = value => { saved[part] = value; };
  }
  const newClient = () => new sdk.Client({ name: label, version: "1" }, label === "v1" ? {} : { versionNegotiation: { mode: "auto" } });
  const newTransport = () => new sdk.StreamableHTTPClientTransport(new URL(url), { authProvider });

  const arrival = once(callback, "request");
  const first = newTransport();
  await newClient().connect(first).catch(error => { if (!saved.CodeVerifier) throw error; });
  const answer = new URL((await arrival)[0].url, redirectUrl).searchParams;
  await first.finishAuth(label === "v1" ? answer.get("code") : answer);

  const client = newClient();
  await client.connect(newTransport());
  const call = () => client.callTool({ name: "whoami", arguments: {} }).then(result => JSON.stringify(result.content), error => "threw " + error.message);
  console.log("called", await call());

  const before = saved.Tokens.refresh_token;
  saved.Tokens.access_token = "no longer accepted";
  console.log("called", await call());
  console.log("rotated", saved.Tokens.refresh_token !== before);

  await once(process.stdin, "data");
  console.log("called", await call());
  process.exit(0);
})();
