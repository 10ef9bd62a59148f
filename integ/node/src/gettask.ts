// Usage: gettask.js URL
// Version 1 of the official TypeScript client, which lacks the tasks extension, calls slow_report
// and then get_task, until the task has ended. It prints each text that it got.
import { setTimeout as sleep } from "node:timers/promises";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { logInAt } from "./login.js";

const { client } = await logInAt(process.argv[2] ?? "", "old");
await client.listTools(); // from now on it checks each result against its tool's schema
const texts: string[] = [];

/** Returns the ID of a task that is still working. */
async function call(name: string, args: Record<string, unknown>): Promise<unknown> {
  const result = CallToolResultSchema.parse(await client.callTool({ name, arguments: args }));
  texts.push(...result.content.map((part) => (part.type === "text" ? part.text : part.type)));
  return result.structuredContent?.task_id;
}

let id = await call("slow_report", { seconds: 7 });
while (id !== undefined) {
  await sleep(500);
  id = await call("get_task", { task_id: id });
}
console.log(JSON.stringify(texts));
await client.close();
