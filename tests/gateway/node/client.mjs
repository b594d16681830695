// Makes calls through the official TypeScript client, and prints what came of them. The plan is its one argument.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { era, url, credential, command, calls } = JSON.parse(process.argv[2]);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: era === "legacy" ? era : { pin: era } } },
);
let asked = 0;
let progress = 0;
client.setRequestHandler("elicitation/create", async () => {
  asked += 1;
  return { action: "accept", content: { approve: true } };
});
const patient = { timeout: 300_000 };
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${credential}` } } })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
  patient,
);
const results = [];
for (const [name, given] of calls) {
  // The client reports each round of questions as progress too, with no total.
  const onprogress = ({ total }) => (progress += total === 3);
  results.push(await client.callTool({ name, arguments: given }, { ...patient, onprogress }));
}
const tools = (await client.listTools()).tools.map((tool) => tool.name);
console.log(JSON.stringify({ results, tools, asked, progress }));
await client.close();
