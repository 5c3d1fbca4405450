// Lists tools through both official TypeScript clients, and compiles their schemas with each one's validator.
// It prints how many tools each client got, and a line for each thing that one refuses.
const { createRequire } = require("node:module");
const [modules, url, token] = process.argv.slice(2);
const load = createRequire(modules + "/");

const v1 = {
  ...load("@modelcontextprotocol/sdk/client/index.js"),
  ...load("@modelcontextprotocol/sdk/client/streamableHttp.js"),
  ...load("@modelcontextprotocol/sdk/validation/ajv"),
};
const v2 = { ...load("@modelcontextprotocol/client"), ...load("@modelcontextprotocol/client/validators/ajv") };
const metaSchemas = {
  "draft-07": new (load("ajv"))(),
  "2019-09": new (load("ajv/dist/2019"))(),
  "2020-12": new (load("ajv/dist/2020"))(),
};
console.warn = () => {}; // of formats that Ajv does not know

// Model APIs hold an input schema to its draft's meta-schema.
function checkInput({ $schema = "2020-12", ...schema }) {
  const ajv = metaSchemas[/2019-09|2020-12/.exec($schema)?.[0] ?? "draft-07"];
  if (!ajv.validateSchema(schema)) throw new Error(ajv.errorsText());
}

(async () => {
  for (const [label, sdk, options] of [["v1", v1, {}], ["v2-legacy", v2, {}], ["v2-modern", v2, { versionNegotiation: { mode: "auto" } }]]) {
    const client = new sdk.Client({ name: label, version: "1" }, options);
    await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: "Bearer " + token } } }));
    const { tools } = await client.listTools().catch(error => {
      console.log(label, "refuses the list:", error.message.replace(/\s+/g, " ").slice(0, 500));
      return { tools: [] };
    });
    const validator = new sdk.AjvJsonSchemaValidator();
    for (const tool of tools) {
      try {
        checkInput(tool.inputSchema);
        if (tool.outputSchema) validator.getValidator(tool.outputSchema);
      } catch (error) {
        console.log(label, "refuses", JSON.stringify(tool).slice(0, 2000), error.message);
      }
    }
    console.log(label, "lists", tools.length);
    await client.close();
  }
})();
