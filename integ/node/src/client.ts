// Usage: client.js URL CLIENT-NAME [CLIENT-SECRET]
// The official TypeScript MCP client logs in from a bare URL, calls whoami, waits
// for its token to expire, and calls again. It prints both answers as JSON. With
// a secret it is already registered, under its name; without, it registers.
import { setTimeout as sleep } from "node:timers/promises";
import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";

const [endpoint = "", name = "", secret] = process.argv.slice(2);
// Never fetched: the login ends at the redirect that names it.
const redirectUrl = "http://127.0.0.1/callback";

/** Follows a login's redirects as a browser does, allows on any consent page, and returns the code. */
async function logIn(start: URL): Promise<string> {
  const cookies = new Map<string, string>();
  let url = start;
  let form: URLSearchParams | undefined;
  while (!url.href.startsWith(redirectUrl)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { redirect: "manual", headers, method: form ? "POST" : "GET", body: form });
    for (const header of response.headers.getSetCookie()) {
      cookies.set(header.replace(/=.*/, ""), header.replace(/;.*/, ""));
    }
    const page = await response.text();
    const request = /name="request" value="([^"]+)"/.exec(page)?.[1];
    form = request === undefined ? undefined : new URLSearchParams({ request, answer: "allow" });
    const next = response.headers.get("location") ?? /action="([^"]+)"/.exec(page)?.[1];
    if (next === undefined) throw new Error(`${url.pathname}: ${String(response.status)} ${page}`);
    url = new URL(next, url);
  }
  const code = url.searchParams.get("code");
  if (code === null) throw new Error(`the login was refused: ${url.search}`);
  return code;
}

let registration: OAuthClientInformationMixed | undefined = secret === undefined ? undefined : { client_id: name, client_secret: secret };
let tokens: OAuthTokens | undefined;
let verifier = "";
let code = "";

const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: name,
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "none",
  },
  clientInformation: () => registration,
  saveClientInformation: (saved) => void (registration = saved),
  tokens: () => tokens,
  saveTokens: (saved) => void (tokens = saved),
  codeVerifier: () => verifier,
  saveCodeVerifier: (saved) => void (verifier = saved),
  redirectToAuthorization: async (url) => void (code = await logIn(url)),
};

const newTransport = () => new StreamableHTTPClientTransport(new URL(endpoint), { authProvider });
const newClient = () => new Client({ name, version: "1.0.0" });

const first = newTransport();
try {
  await newClient().connect(first);
  throw new Error("the server asked for no login");
} catch (error) {
  if (!(error instanceof UnauthorizedError)) throw error;
}
await first.finishAuth(code);
// A long-lived token is spoiled instead, which the server refuses just as it would an expired one.
const seconds = tokens?.expires_in ?? 0;
const expired = sleep(seconds > 60 ? 0 : 1000 * seconds + 100);

const client = newClient();
await client.connect(newTransport());
const whoami = async () => (await client.callTool({ name: "whoami", arguments: {} })).structuredContent;
const before = await whoami();
await expired;
if (tokens !== undefined && seconds > 60) tokens.access_token = "spoiled";
console.log(JSON.stringify([before, await whoami()]));
await client.close();
