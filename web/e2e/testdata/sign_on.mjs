// Serves oidc-provider with one client and one way to send its secret, and prints its address.
// Whoever comes is the editor, until /leave is fetched.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [modules, method, secret, redirect] = process.argv.slice(2);
const load = createRequire(modules + "/");
const { default: Provider } = await import(pathToFileURL(load.resolve("oidc-provider")));
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

let left = false;
const claims = () => ({ sub: "editor", email: "editor@example.com", email_verified: true });
const provider = new Provider(issuer, {
  clientAuthMethods: [method],
  // It lists the scope groups, and refuses it to this client.
  clients: [{
    client_id: "behalf:test", client_secret: secret, token_endpoint_auth_method: method, redirect_uris: [redirect],
    grant_types: ["authorization_code", "refresh_token"], scope: "openid email profile offline_access",
  }],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => (left ? undefined : { accountId, claims }),
  rotateRefreshToken: true,
});

async function consent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "editor", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  await provider.interactionFinished(request, response, { login: { accountId: "editor" }, consent: { grantId: await grant.save() } });
}
server.on("request", load("express")()
  .get("/interaction/:id", consent)
  .get("/leave", (_, response) => response.json((left = true)))
  .use(provider.callback()));

console.log("ready", issuer);
