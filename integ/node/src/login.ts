// Logs the official TypeScript MCP client in, from a bare URL.
import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";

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

/** A client that has logged in. With a secret it is already registered, under its name; without, it registers. */
export async function logInAt(endpoint: string, name: string, secret?: string) {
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

  /** Runs a step that must send the user to log in, and finishes that login. */
  async function askUser(transport: StreamableHTTPClientTransport, step: Promise<unknown>): Promise<void> {
    try {
      await step;
      throw new Error("the server asked for no login");
    } catch (error) {
      if (!(error instanceof UnauthorizedError)) throw error;
    }
    await transport.finishAuth(code);
  }

  const first = newTransport();
  await askUser(first, newClient().connect(first));
  const client = newClient();
  const transport = newTransport();
  const firstTokens = tokens;
  await client.connect(transport);
  return { client, firstTokens, tokens: () => tokens, askUser: (step: Promise<unknown>) => askUser(transport, step) };
}
