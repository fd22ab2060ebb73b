// Declines, mistypes and approves through the official client. Arguments: BINARY MODE.

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, mode] = process.argv.slice(2);
const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
const client = new Client({ name: "test", version: "1" }, options);
const accept = (confirmation) => ({ action: "accept", content: { confirmation } });
const turns = [() => ({ action: "decline" }), () => accept("yes"), (form) => accept(form.trim().split("\n").at(-1))];
client.setRequestHandler("elicitation/create", async ({ params }) => turns.shift()(params.message));

const env = { ...process.env, COUNTERSIGN_MCP_ALLOW_EXECUTION: "1" };
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env }));
await client.listTools();
const call = async (tool, given) =>
  (await client.callTool({ name: `countersign_${tool}`, arguments: given }, { timeout: 600_000 })).structuredContent;

const { digest } = await call("inspect", { source: "repo", checks: [{ name: "it", argv: ["canary"] }] });
const request = () => call("request_execution", { digest, wait_ms: 600_000 });
const refusals = [(await request()).error, (await request()).error];
const run = await request();
const { contents } = await client.readResource({ uri: `countersign://runs/${run.run_id}` });
const version = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ version, refusals, run, resource: JSON.parse(contents[0].text) }));
await client.close();
