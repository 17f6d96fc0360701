import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { exportSPKI, SignJWT, UnsecuredJWT } from "jose";
import { Allot, post, startMongod } from "./allot.ts";
import { eventually, temporaryDirectory } from "./processes.ts";
import { AUDIENCE, claims, ISSUER, newKey, sign, startProvider } from "./provider.ts";

const mongodb = await startMongod();
const serve = (...flags: string[]) =>
  Allot.serve(mongodb, "--jwt-issuer", ISSUER, "--jwt-audience", AUDIENCE, ...flags);

const rsa = await newKey("RS256");
const keys = [
  rsa,
  ...(await Promise.all(["PS256", "ES256", "ES384", "EdDSA"].map((a) => newKey(a)))),
];
const allot = await serve("--jwks-url", (await startProvider(...keys)).url);
await allot.site("shop");

const VISITOR = "shop LIVE VISITOR";
const REFUSED = "401 UNAUTHENTICATED";

/** Whom the server takes the bearer for, or how it refuses. */
async function verdict({ url }: Allot, token: string): Promise<string> {
  const query = "{ site { id database role } }";
  const { status, data, errors } = await post<{ site: object }>(url, token, query);
  return data ? Object.values(data.site).join(" ") : `${status} ${errors?.[0]?.extensions.code}`;
}

for (const key of keys) {
  test(`a ${key.alg} key of the JWKS admits its own tokens, and no other key's`, async () => {
    const token = await sign(key, { role: "member", sub: "m1", database: "sandbox" });

    assert.equal(await verdict(allot, token), "shop SANDBOX MEMBER");
    assert.equal(await verdict(allot, await sign(await newKey(key.alg, key.kid))), REFUSED);
  });
}

for (const alg of ["RS256", "ES256", "EdDSA"]) {
  test(`a ${alg} key in a PEM file admits its own tokens, and no other key's`, async () => {
    const [key, file] = [await newKey(alg), join(temporaryDirectory(), "key.pem")];
    writeFileSync(file, await exportSPKI(key.publicKey));
    const allot = await serve("--jwt-public-key", file);

    assert.equal(await verdict(allot, await sign(key)), VISITOR);
    assert.equal(await verdict(allot, await sign(await newKey(alg, key.kid))), REFUSED);
  });
}

describe("a provider's token is refused with", () => {
  const hour = (hours: number) => Math.floor(Date.now() / 1000) + hours * 3600;
  for (const [fault, changes] of Object.entries({
    "another issuer": { iss: "https://other.example.com/" },
    "no issuer": { iss: undefined },
    "another audience": { aud: "billing" },
    "no audience": { aud: undefined },
    "a past expiry": { exp: hour(-1) },
    "no expiry": { exp: undefined },
    "a start in the future": { nbf: hour(1) },
    "no site": { site: undefined },
    "a member who has no id": { role: "member" },
  })) {
    test(fault, async () => assert.equal(await verdict(allot, await sign(rsa, changes)), REFUSED));
  }
});

test("the audience may be one of several", async () => {
  assert.equal(await verdict(allot, await sign(rsa, { aud: ["billing", AUDIENCE] })), VISITOR);
});

test("the key decides the algorithm, never the token", async () => {
  const publicKeyAsSecret = new TextEncoder().encode(await exportSPKI(rsa.publicKey));
  const symmetric = new SignJWT(claims()).setProtectedHeader({ alg: "HS256", kid: rsa.kid });

  assert.equal(await verdict(allot, await symmetric.sign(publicKeyAsSecret)), REFUSED);
  assert.equal(await verdict(allot, new UnsecuredJWT(claims()).encode()), REFUSED);
});

test("a provider's token is never an operator's", async () => {
  const sites = (token: string) => post(allot.operatorUrl, token, "{ sites { totalCount } }");

  const ours = await sites(await allot.command("token", "--role", "operator"));
  const theirs = await sites(await sign(rsa, { role: "operator", site: undefined }));

  assert.deepEqual(ours.data, { sites: { totalCount: 1 } });
  assert.deepEqual([theirs.status, theirs.data], [401, undefined]);
});

test("claims are read from pointers, and of a list of roles the highest known counts", async () => {
  const allot = await serve(
    ...["--jwks-url", (await startProvider(rsa)).url],
    ...["--claim", "site=/https:~1~1example.com~1tenant"],
    ...["--claim", "database=/app/stage"],
    ...["--claim", "role=/realm_access/roles"],
  );
  const holding = async (...roles: string[]) =>
    verdict(
      allot,
      await sign(rsa, {
        "https://example.com/tenant": "shop",
        app: { stage: "sandbox" },
        realm_access: { roles },
        ...{ sub: "m1", site: "not-this-one", role: "admin" },
      }),
    );

  assert.equal(await holding("member", "admin", "offline_access"), "shop SANDBOX ADMIN");
  assert.equal(await holding("offline_access", "member"), "shop SANDBOX MEMBER");
  assert.equal(await holding("offline_access"), "shop SANDBOX VISITOR");
});

// Each of these waits out the pause between two fetches, so they wait together.
describe("as the provider changes", { concurrency: true }, () => {
  async function trusting() {
    const provider = await startProvider(rsa);
    const allot = await serve("--jwks-url", provider.url);
    assert.equal(await verdict(allot, await sign(rsa)), VISITOR);
    return { provider, allot };
  }

  test("a new key works without a restart, and a withdrawn one stops working", async () => {
    const { provider, allot } = await trusting();
    const next = await newKey("ES256");
    const [before, after] = [await sign(rsa), await sign(next)];
    assert.equal(await verdict(allot, before), VISITOR);

    provider.keys = [next];

    await eventually(async () => assert.equal(await verdict(allot, after), VISITOR), 90);
    assert.equal(await verdict(allot, before), REFUSED);
  });

  test("1,000 tokens that name unknown keys cause at most a fetch in 10 seconds", async () => {
    const { provider, allot } = await trusting();
    const stranger = await newKey("EdDSA");
    const [before, start] = [provider.fetches, performance.now()];

    for (let round = 0; round < 20; round++) {
      const verdicts = Array.from({ length: 50 }, async () =>
        verdict(allot, await sign({ ...stranger, kid: crypto.randomUUID() })),
      );
      assert.deepEqual(new Set(await Promise.all(verdicts)), new Set([REFUSED]));
    }

    const [fetches, seconds] = [provider.fetches - before, (performance.now() - start) / 1000];
    assert.ok(fetches <= Math.ceil(seconds / 10), `${fetches} fetches in ${seconds} s`);
  });

  test("the last good keys serve while it is down", async () => {
    const { provider, allot } = await trusting();
    const unknown = await sign(await newKey("EdDSA"));
    provider.down = true;
    const before = provider.fetches;

    await eventually(async () => {
      await verdict(allot, unknown);
      assert.ok(provider.fetches > before, "no fetch has failed yet");
    }, 90);

    assert.equal(await verdict(allot, await sign(rsa, { jti: "never seen before" })), VISITOR);
  });

  test("a server that starts while it is down takes its keys when it is back", async () => {
    const provider = await startProvider(rsa);
    provider.down = true;
    const allot = await serve("--jwks-url", provider.url);
    const token = await sign(rsa);
    assert.notEqual(await verdict(allot, token), VISITOR);

    provider.down = false;

    await eventually(async () => assert.equal(await verdict(allot, token), VISITOR), 90);
  });
});
