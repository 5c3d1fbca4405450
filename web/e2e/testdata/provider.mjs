// Serves oidc-provider, and an MCP server of the TypeScript SDK that takes its tokens. It prints both addresses.
// The tool `end_token` ends the token with which it is called.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [modules, clientSecret] = process.argv.slice(2);
const load = createRequire(modules + "/");
const { default: Provider, errors } = await import(pathToFileURL(load.resolve("oidc-provider")));
const express = load("express");
const sdk = (path) => load(`@modelcontextprotocol/sdk/server/${path}.js`);

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}
const [providerServer, issuer] = await listen();
const [mcpServer, origin] = await listen();
const resource = origin + "/mcp";

const provider = new Provider(issuer, {
  clients: [{ client_id: "machine", client_secret: clientSecret, grant_types: ["client_credentials"], redirect_uris: [], response_types: [] }],
  scopes: ["openid", "offline_access"],
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => false, // so each request for a token must name it
      getResourceServerInfo(_, named) {
        if (named !== resource) throw new errors.InvalidTarget();
        return { scope: "notes", audience: resource };
      },
    },
  },
});

// Whoever comes is "team", and agrees to all that is asked.
async function consent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "team", clientId: params.client_id });
  grant.addOIDCScope("offline_access");
  grant.addResourceScope(params.resource, params.scope);
  await provider.interactionFinished(request, response, { login: { accountId: "team" }, consent: { grantId: await grant.save() } });
}
providerServer.on("request", express().get("/interaction/:id", consent).use(provider.callback()));

const find = async (token) => (await provider.AccessToken.find(token)) ?? provider.ClientCredentials.find(token);
const verifier = {
  async verifyAccessToken(token) {
    const found = await find(token);
    if (found?.aud !== resource) throw new (sdk("auth/errors").InvalidTokenError)("not a live token for this server");
    return { token, clientId: found.clientId, scopes: [...found.scopes], expiresAt: found.exp, extra: { found } };
  },
};
const resourceMetadataUrl = origin + "/.well-known/oauth-protected-resource/mcp";
const bearer = sdk("auth/middleware/bearerAuth").requireBearerAuth({ verifier, requiredScopes: ["notes"], resourceMetadataUrl });

let writes = 0;
const say = (text) => ({ content: [{ type: "text", text }] });
async function serve(request, response) {
  const server = new (sdk("mcp").McpServer)({ name: "notes", version: "1" });
  const { found } = request.auth.extra;
  server.registerTool("end_token", { annotations: { readOnlyHint: true } }, () => found.destroy().then(() => say("ended")));
  server.registerTool("write", { annotations: { destructiveHint: false } }, () =>
    say(`write ${++writes} by ${found.accountId ?? found.clientId} with ${request.auth.token}`));
  const transport = new (sdk("streamableHttp").StreamableHTTPServerTransport)({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response, request.body);
}
mcpServer.on("request", express()
  .get(new URL(resourceMetadataUrl).pathname, (_, response) => response.json({ resource, authorization_servers: [issuer] }))
  .post("/mcp", bearer, express.json(), serve)
  .all("/mcp", (_, response) => response.sendStatus(405)));

console.log("ready", issuer, resource);
