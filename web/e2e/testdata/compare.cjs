// Asks a server the same things directly and through Behalf, with the TypeScript SDK. It reads its plan from standard
// input, and prints one line of JSON for each pair of answers.
const { createRequire } = require("node:module");
const { modules, gateway, token, name, entry, asks } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const { calls, reads, prompts, completions } = asks;
const load = path => createRequire(modules + "/")(`@modelcontextprotocol/sdk/client/${path}.js`);
const { Client } = load("index");
const { StdioClientTransport } = load("stdio");
const { SSEClientTransport } = load("sse");
const { StreamableHTTPClientTransport } = load("streamableHttp");

function transportOf({ type, url, ...process }) {
  if (!url) return new StdioClientTransport({ ...process, stderr: "ignore" });
  return new (type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport)(new URL(url));
}

async function connect(transport) {
  const client = new Client({ name: "compare", version: "1" });
  await client.connect(transport);
  return client;
}

const exposed = own => name + "_" + own.replace(/[^A-Za-z0-9]/g, "_");
const qualifier = `behalf://${name}/`;

// comparable leaves out what has to differ: Behalf's own metadata and its prefix of URIs, the time, the order of keys.
function comparable(value, key) {
  if (typeof value === "string") {
    const text = key === "blob" ? Buffer.from(value, "base64").toString("latin1") : value;
    return text.replaceAll(qualifier, "").replace(/\d+:\d\d:\d\d(\s[AP]M)?/g, "TIME").replace(/\d\d-\d\d-\d\d-\d{3}Z/g, "TIME");
  }
  if (Array.isArray(value)) return value.map(item => comparable(item));
  if (value === null || typeof value !== "object") return value;
  const keys = Object.keys(value).filter(key => key !== "_meta").sort();
  return Object.fromEntries(keys.map(key => [key, comparable(value[key], key)]));
}

async function list(client, method, field) {
  const items = [];
  let cursor;
  do {
    const page = await client[method]({ cursor });
    items.push(...page[field]);
    cursor = page.nextCursor;
  } while (cursor);
  return items;
}

// callAndFollow reads a result's links at once: server-everything drops one when another session makes the same.
async function callAndFollow(client, call) {
  const result = await client.callTool(call), answers = [result];
  for (const { type, uri } of result.content) {
    if (type === "resource_link") answers.push(await client.readResource({ uri }));
  }
  return answers;
}

const threw = error => ({ threw: error.message });

(async () => {
  const direct = await connect(transportOf(entry));
  const headers = { Authorization: "Bearer " + token };
  const relayed = await connect(new StreamableHTTPClientTransport(new URL(gateway), { requestInit: { headers } }));

  const report = (what, ...answers) => {
    const [directly, behind] = answers.map(answer => JSON.stringify(comparable(answer ?? null)));
    console.log(JSON.stringify({ what, directly, behind }));
  };
  // Whatever is asked directly must succeed, or the comparison would prove nothing.
  const compare = async (what, method, own, theirs) => {
    const directly = await direct[method](own);
    report(what, directly, await relayed[method](theirs).catch(threw));
  };
  const compareLists = async (method, field, key, isOffered = () => true) => {
    const own = (await list(direct, method, field)).filter(isOffered), all = await list(relayed, method, field);
    const listed = new Map();
    for (const item of own) {
      const names = key === "name" ? [exposed(item.name), name + "_" + item.name] : [qualifier + item[key], item[key]];
      const found = names.map(wanted => all.find(other => other[key] === wanted)).find(Boolean);
      const shown = one => one && { description: one.description, mimeType: one.mimeType, arguments: one.arguments };
      report(`list ${field} ${item[key]}`, shown(item), shown(found));
      listed.set(item[key], found?.[key] ?? names[0]);
    }
    return listed;
  };

  const offers = direct.getServerCapabilities();
  const needsNoTask = tool => tool.execution?.taskSupport !== "required";
  const tools = await compareLists("listTools", "tools", "name", needsNoTask);
  const resources = offers.resources ? await compareLists("listResources", "resources", "uri") : [];
  const templates = offers.resources && await compareLists("listResourceTemplates", "resourceTemplates", "uriTemplate");
  const promptNames = offers.prompts && await compareLists("listPrompts", "prompts", "name");

  for (const call of calls ?? []) {
    const own = await callAndFollow(direct, call);
    const theirs = await callAndFollow(relayed, { ...call, name: tools.get(call.name) }).catch(error => [threw(error)]);
    own.forEach((answer, i) => report((i ? "link from " : "call ") + call.name, answer, theirs[i]));
  }
  for (const [uri, listed] of resources) await compare("read " + uri, "readResource", { uri }, { uri: listed });
  for (const uri of reads ?? []) await compare("template " + uri, "readResource", { uri }, { uri: qualifier + uri });
  for (const prompt of prompts ?? []) {
    await compare("prompt " + prompt.name, "getPrompt", prompt, { ...prompt, name: promptNames.get(prompt.name) });
  }
  for (const request of completions ?? []) {
    const { type, name: prompt, uri } = request.ref;
    const ref = uri ? { type, uri: templates.get(uri) } : { type, name: promptNames.get(prompt) };
    await compare("complete " + (uri ?? prompt), "complete", request, { ...request, ref });
  }
  await Promise.all([direct.close(), relayed.close()]);
})();
