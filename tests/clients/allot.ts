import assert from "node:assert/strict";
import type { ChildProcess } from "node:child_process";
import { join, resolve } from "node:path";
import { MongoClient } from "mongodb";
import { eventually, freeAddress, launch, run, temporaryDirectory } from "./processes.ts";

export const ROOT = join(import.meta.dirname, "../..");
export const BINARY = resolve(ROOT, process.env.ALLOT_BIN ?? "target/debug/allot");

export interface Answer<T = unknown> {
  status: number;
  data?: T;
  errors?: { message: string; extensions: { code: string } }[];
}

export async function post<T>(url: string, token: string, query: string, variables?: object) {
  const response = await fetch(`${url}/graphql`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ query, variables }),
  });
  return { status: response.status, ...(await response.json()) } as Answer<T>;
}

/** A running server, and the command line pointed at it. */
export class Allot {
  private constructor(
    readonly url: string,
    readonly operatorUrl: string,
    readonly process: ChildProcess,
    /** The flags that lead a command to this server. */
    private readonly connection: string[],
  ) {}

  static async dev(dataDirectory = temporaryDirectory()): Promise<Allot> {
    const connection = ["--data-dir", dataDirectory];
    const allot = await Allot.start(["dev", ...connection], connection);
    await eventually(() => allot.token("demo", "visitor"));
    return allot;
  }

  static serve(mongodbUri: string, ...flags: string[]): Promise<Allot> {
    const secret = ["--jwt-secret", "a secret that is long enough for HS256"];
    return Allot.start(["serve", "--mongodb-uri", mongodbUri, ...secret, ...flags], secret);
  }

  private static async start(args: string[], connection: string[]): Promise<Allot> {
    const [site, operator] = await Promise.all([freeAddress(), freeAddress()]);
    const child = await launch(
      BINARY,
      [...args, "--listen", site, "--operator-listen", operator],
      async () => assert.equal((await fetch(`http://${operator}/readyz`)).status, 200),
    );
    return new Allot(`http://${site}`, `http://${operator}`, child, connection);
  }

  command(...args: string[]): Promise<string> {
    const env = { ALLOT_URL: this.url, ALLOT_OPERATOR_URL: this.operatorUrl };
    return run(BINARY, [...args, ...this.connection], { env });
  }

  token(site: string, role: string, ...flags: string[]): Promise<string> {
    return this.command("token", "--site", site, "--role", role, ...flags);
  }

  /** Creates a site, and gives a function that runs operations there as its admin. */
  async site(id: string) {
    await this.command("site", "create", id);
    return this.admin(id);
  }

  async admin(site: string) {
    const token = await this.token(site, "admin");
    return async <T>(query: string, variables?: object): Promise<T> => {
      const { data, errors } = await post<T>(this.url, token, query, variables);
      assert.equal(errors, undefined);
      return data as T;
    };
  }
}

/** Starts a replica set of one for `allot serve`, and gives its URI. */
export async function startMongod(): Promise<string> {
  const host = await freeAddress();
  const uri = `mongodb://${host}/?directConnection=true`;
  const args = ["--replSet", "test", "--dbpath", temporaryDirectory(), "--nounixsocket"];
  const address = ["--bind_ip", "127.0.0.1", "--port", new URL(`http://${host}`).port];
  const client = new MongoClient(uri, { serverSelectionTimeoutMS: 1000 });
  try {
    await launch(process.env.MONGOD ?? "mongod", [...args, ...address], () => client.connect());
    const members = [{ _id: 0, host }];
    await client.db("admin").command({ replSetInitiate: { _id: "test", members } });
  } finally {
    await client.close();
  }
  return uri;
}
