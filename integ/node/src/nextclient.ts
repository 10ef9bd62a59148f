// Usage: nextclient.js login URL
//        nextclient.js task URL
//        nextclient.js idjag URL ISSUER ID-TOKEN
//        nextclient.js key URL CLIENT-ID PRIVATE-KEY-AS-PEM
// Version 2 of the official TypeScript client gets in by one of three ways, and calls whoami.
// Its token is then spoiled, and it calls again. It prints both answers as JSON.
// With "task" it logs in, follows slow_report to its end, and prints what it saw on the way.
import {
  Client,
  CrossAppAccessProvider,
  discoverAndRequestJwtAuthGrant,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  PrivateKeyJwtProvider,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { logIn, redirectUrl } from "./user.js";

const [way = "", endpoint = "", first = "", second = ""] = process.argv.slice(2);
let answer: URLSearchParams | undefined;

function withUser(): OAuthClientProvider {
  let registration: StoredOAuthClientInformation | undefined;
  let tokens: StoredOAuthTokens | undefined;
  let discovered: OAuthDiscoveryState | undefined;
  let verifier = "";
  return {
    redirectUrl,
    clientMetadata: { client_name: "next", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => registration,
    saveClientInformation: (saved) => void (registration = saved),
    tokens: () => tokens,
    saveTokens: (saved) => void (tokens = saved),
    discoveryState: () => discovered,
    saveDiscoveryState: (saved) => void (discovered = saved),
    codeVerifier: () => verifier,
    saveCodeVerifier: (saved) => void (verifier = saved),
    redirectToAuthorization: async (url) => void (answer = await logIn(url)),
  };
}

function withIdJag(): OAuthClientProvider {
  const clientId = "example-assistant";
  return new CrossAppAccessProvider({
    clientId,
    expectedIssuer: endpoint,
    clientSecret: "unused, since the client is public",
    assertion: async ({ authorizationServerUrl: audience, resourceUrl: resource, scope }) =>
      (await discoverAndRequestJwtAuthGrant({ idpUrl: first, idToken: second, audience, resource, scope, clientId })).jwtAuthGrant,
  });
}

const withKey = () => new PrivateKeyJwtProvider({ clientId: first, privateKey: second, algorithm: "ES256", expectedIssuer: endpoint });
const authProvider = way === "idjag" ? withIdJag() : way === "key" ? withKey() : withUser();

let tasks = new TasksClientExtension();

async function connect(): Promise<Client> {
  tasks = new TasksClientExtension();
  const extensions = way === "task" ? [tasks] : [];
  const client = new Client({ name: "next", version: "1.0.0" }, { versionNegotiation: { mode: "auto" }, extensions });
  const transport = new StreamableHTTPClientTransport(new URL(endpoint), { authProvider });
  try {
    await client.connect(transport);
    return client;
  } catch (error) {
    if (!(error instanceof UnauthorizedError) || answer === undefined) throw error;
    await transport.finishAuth(answer);
    answer = undefined;
    return connect();
  }
}

async function callTwice(client: Client) {
  const whoami = async () => (await client.callTool({ name: "whoami", arguments: {} })).structuredContent;
  const before = await whoami();
  const held = await authProvider.tokens();
  if (held !== undefined) held.access_token = "spoiled";
  return [before, await whoami()];
}

async function followTask() {
  const outcome = await tasks.callTool({ name: "slow_report", arguments: { seconds: 4 } });
  if (outcome.kind !== "task") throw new Error("the server started no task");
  const seen: (string | undefined)[] = [];
  const ended = await tasks.waitFor(outcome.task.taskId, { onUpdate: (task) => void seen.push(task.statusMessage) });
  return { seen, ended };
}

const client = await connect();
console.log(JSON.stringify(way === "task" ? await followTask() : await callTwice(client)));
await client.close();
