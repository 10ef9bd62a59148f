// Usage: progress.js URL
// The official TypeScript MCP client logs in, starts a long countdown, and prints the
// first progress message that arrives before the result.
import { logInAt } from "./login.js";

const { client } = await logInAt(process.argv[2] ?? "", "long-lived");
const onprogress = ({ message }: { message?: string }) => {
  console.log(message);
  process.exit();
};
await client.callTool({ name: "countdown", arguments: { seconds: 800 } }, undefined, { onprogress });
throw new Error("the result came before any progress");
