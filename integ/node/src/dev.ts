// Usage: dev.js MCPROUTES PORT PROVIDER-PORT CDK-OUT [BACKEND-SCRIPT]
// Runs "mcproutes serve" on a cloud assembly, with a throwaway OAuth provider beside it,
// and the proxy example's backend if that is named.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { brokerClient, startProvider } from "./oauth.js";

const [mcproutes = "mcproutes", port = "0", providerPort = "0", assembly = "cdk.out", backendScript] = process.argv.slice(2);

// With a broker, clients register there, so the provider need not let them.
const hasBroker = execFileSync(mcproutes, ["list", "--json", assembly], { encoding: "utf8" }).includes('"role": "callback"');
const issuer = await startProvider(Number(providerPort), hasBroker ? "closed" : "standard", []).catch((error: unknown) => {
  console.error(`The OAuth provider cannot start (${String(error)}). Choose another port: make dev PROVIDER_PORT=9001`);
  process.exit(2);
});
const settings = hasBroker
  ? [`OAUTH_CLIENT_ID=${brokerClient.client_id}`, `OAUTH_CLIENT_SECRET=${brokerClient.client_secret}`]
  : ["OAUTH_MODE=direct"];
if (backendScript !== undefined) {
  const key = randomBytes(32).toString("hex");
  const backend = spawn(process.execPath, [backendScript], { env: { BACKEND_KEY: key }, stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => backend.kill());
  const [url] = (await once(createInterface(backend.stdout), "line")) as [string];
  settings.push(`BACKEND_URL=${url}`, `BACKEND_KEY=${key}`);
}
const variables = [`OAUTH_ISSUER=${issuer}`, ...settings].flatMap((setting) => ["--env", setting]);
const serve = spawn(mcproutes, ["serve", "--port", port, ...variables, assembly], {
  stdio: ["ignore", "pipe", "inherit"],
});
createInterface(serve.stdout).on("line", (line) => {
  console.log(line);
  const base = /^serving .* at (\S+)$/.exec(line)?.[1];
  if (base !== undefined) {
    console.log(`\nPaste this URL into an MCP client:\n\n  ${base}/acme/mcp\n`);
    console.log(`The provider at ${issuer} logs anyone in as a member of acme. Ctrl-C stops both.\n`);
  }
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => serve.kill(signal));
}
serve.on("close", (status) => process.exit(status ?? 1));
