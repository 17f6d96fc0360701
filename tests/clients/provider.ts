import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type CryptoKey, exportJWK, generateKeyPair, type JWTPayload, SignJWT } from "jose";
import { defer } from "./processes.ts";

export const ISSUER = "https://id.example.com/";
export const AUDIENCE = "allot";

export interface Key {
  alg: string;
  kid: string;
  publicKey: CryptoKey;
  privateKey: CryptoKey;
}

export async function newKey(alg: string, kid: string = crypto.randomUUID()): Promise<Key> {
  return { alg, kid, ...(await generateKeyPair(alg)) };
}

/** Claims that Allot accepts, but for `changes`. An undefined one is left out. */
export function claims(changes: JWTPayload = {}): JWTPayload {
  const now = Math.floor(Date.now() / 1000);
  return { iss: ISSUER, aud: AUDIENCE, iat: now, exp: now + 600, site: "shop", ...changes };
}

export const sign = ({ alg, kid, privateKey }: Key, changes?: JWTPayload): Promise<string> =>
  new SignJWT(claims(changes)).setProtectedHeader({ alg, kid }).sign(privateKey);

/** An identity provider's JWKS endpoint, on loopback. Tests change it as it runs. */
export async function startProvider(...keys: Key[]) {
  const provider = { url: "", keys, fetches: 0, down: false };
  const server = createServer(async (_request, response) => {
    provider.fetches += 1;
    if (provider.down) return response.writeHead(503).end();
    const keys = await Promise.all(
      provider.keys.map(async ({ alg, kid, publicKey }) => ({
        ...(await exportJWK(publicKey)),
        ...{ alg, kid, use: "sig" },
      })),
    );
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ keys }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => server.close());
  provider.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/jwks.json`;
  return provider;
}
