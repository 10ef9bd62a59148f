// Usage: stepup.js URL CLIENT-NAME [CLIENT-SECRET]
// The official TypeScript MCP client logs in, and calls a tool that needs more scopes.
// It must ask its user again, and then prints the tool's answer.
import { logInAt } from "./login.js";

const [endpoint = "", name = "", secret] = process.argv.slice(2);
const { client, askUser } = await logInAt(endpoint, name, secret);
const call = () => client.callTool({ name: "delete_report", arguments: {} });
await askUser(call());
console.log(JSON.stringify((await call()).content));
await client.close();
