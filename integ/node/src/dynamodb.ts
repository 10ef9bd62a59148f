// Usage: dynamodb.js
// Prints the address of dynalite, an implementation of DynamoDB's API, and serves it
// on loopback until standard input closes.
import { once } from "node:events";
import type { Server } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";

// The package has no types.
const dynalite = createRequire(import.meta.url)("dynalite") as (options: { createTableMs: number }) => Server;
const server = dynalite({ createTableMs: 0 });
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${String((server.address() as AddressInfo).port)}`);
process.stdin.resume().on("end", () => process.exit());
