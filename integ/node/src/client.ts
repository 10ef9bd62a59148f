// Usage: client.js URL CLIENT-NAME [CLIENT-SECRET]
// The official TypeScript MCP client logs in from a bare URL, calls whoami, waits
// for its token to expire, and calls again. It prints both answers as JSON. With
// a secret it is already registered, under its name; without, it registers.
import { setTimeout as sleep } from "node:timers/promises";
import { logInAt } from "./login.js";

const [endpoint = "", name = "", secret] = process.argv.slice(2);
const { client, firstTokens, tokens } = await logInAt(endpoint, name, secret);
// A long-lived token is spoiled instead, which the server refuses just as it would an expired one.
const seconds = firstTokens?.expires_in ?? 0;
const expired = sleep(seconds > 60 ? 0 : 1000 * seconds + 100);

const whoami = async () => (await client.callTool({ name: "whoami", arguments: {} })).structuredContent;
const before = await whoami();
await expired;
const current = tokens();
if (current !== undefined && seconds > 60) current.access_token = "spoiled";
console.log(JSON.stringify([before, await whoami()]));
await client.close();
