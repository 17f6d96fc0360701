// One server with its own MongoDB, and how a run against it is timed.
import assert from "node:assert/strict";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MongoClient } from "mongodb";
import { Examiner } from "./answers.ts";
import { type Listening, request, SECRET } from "./client.ts";
import { freePort, Program, TEMPORARY } from "./processes.ts";
import { seeded, times } from "./random.ts";
import type { Workload } from "./workloads.ts";

export interface Run {
  answered: number;
  /** At most: each connection may have had one more under way. */
  sent: number;
  perSecond: number;
  p99Millis: number;
  serverMicros: number;
  mongodMicros: number;
  peakMegabytes: number;
}

export class Contender implements Listening {
  port = 0;
  operatorPort = 0;
  readonly examiner: Examiner = new Examiner(this);
  private server?: Program;

  private constructor(
    readonly name: string,
    private readonly command: string[],
    private readonly mongod: Program,
    private readonly uri: string,
  ) {}

  /** `command` is set up by the variables of `allot serve`. */
  static async withMongod(name: string, command: string[]): Promise<Contender> {
    const port = await freePort();
    const host = `127.0.0.1:${port}`;
    const mongod = new Program(`${name}-mongod`, [
      "mongod",
      `--dbpath=${mkdtempSync(join(TEMPORARY, "db-"))}`,
      "--bind_ip=127.0.0.1",
      `--port=${port}`,
      "--nounixsocket",
      "--replSet=bench",
      "--wiredTigerCacheSizeGB=2",
      "--setParameter=diagnosticDataCollectionEnabled=false",
    ]);
    const client = new MongoClient(`mongodb://${host}`, { directConnection: true });
    const admin = client.db("admin");
    await admin.command({ replSetInitiate: { _id: "bench", members: [{ _id: 0, host }] } });
    await mongod.until(async () => (await admin.command({ hello: 1 })).isWritablePrimary);
    await client.close();
    return new Contender(name, command, mongod, `mongodb://${host}/?replicaSet=bench`);
  }

  async start(variables: Record<string, string> = {}): Promise<void> {
    [this.port, this.operatorPort] = await Promise.all([freePort(), freePort()]);
    this.server = new Program(this.name, this.command, {
      ...variables,
      NODE_ENV: "production",
      ALLOT_MONGODB_URI: this.uri,
      ALLOT_LISTEN: `127.0.0.1:${this.port}`,
      ALLOT_OPERATOR_LISTEN: `127.0.0.1:${this.operatorPort}`,
      ALLOT_JWT_SECRET: SECRET,
      // All the load comes from one address, which stands for many visitors.
      ALLOT_CLIENT_EVENTS_PER_MINUTE: "1000000",
    });
    await this.server.until(async () => (await this.operatorPage("readyz")).ok);
  }

  async stop(): Promise<void> {
    await this.server?.stop();
  }

  /** Waits for work that was put off until after the answers, so that it is charged to its owner. */
  async settle(): Promise<void> {
    const gauges = async (): Promise<string> => (await this.operatorPage("metrics")).text();
    await this.server?.until(async () => !/^allot_unfolded_events [1-9]/m.test(await gauges()));
    const cpu = (): number => (this.server?.usage().cpuMicros ?? 0) + this.mongod.usage().cpuMicros;
    for (let tries = 0; tries < 40; tries++) {
      const before = cpu();
      await sleep(250);
      if (cpu() - before <= 30_000) return;
    }
  }

  async time(workload: Workload, seconds: number, seed: number): Promise<Run> {
    const [{ server, mongod }, random, file] = [this, seeded(seed), join(TEMPORARY, "requests")];
    assert(server);
    const requests = times(workload.pool, () => {
      const { headers, body } = request(workload.draw(random).call);
      const all = { host: "127.0.0.1", "content-length": Buffer.byteLength(body), ...headers };
      const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
      return `POST /graphql HTTP/1.1\r\n${lines.join("")}\r\n${body}\f`;
    });
    writeFileSync(file, requests.join(""));

    const [serverBefore, mongodBefore] = [server.usage(), mongod.usage()];
    const wrk = new Program("wrk", [
      "wrk",
      ...["-t1", `-c${workload.connections}`, `-d${seconds}`, "--timeout", "30"],
      ...["-s", join(import.meta.dirname, "load.lua"), `http://127.0.0.1:${this.port}`],
      ...["--", file, workload.marker],
    ]);
    while (wrk.isRunning)
      await Promise.all([sleep(100), workload.trickle?.(this.examiner, random)]);
    const [answered, micros, , p99] =
      wrk.output
        .match(/^RESULT\t(.*)/m)?.[1]
        ?.split("\t")
        .map(Number) ?? [];
    assert(answered && micros && p99, `${this.name}: ${wrk.output}`);
    await this.settle();

    const [after, sent] = [server.usage(), answered + workload.connections];
    return {
      answered,
      sent,
      perSecond: (answered / micros) * 1e6,
      p99Millis: p99 / 1000,
      serverMicros: (after.cpuMicros - serverBefore.cpuMicros) / sent,
      mongodMicros: (mongod.usage().cpuMicros - mongodBefore.cpuMicros) / sent,
      peakMegabytes: after.peakMegabytes,
    };
  }

  private operatorPage(path: string): Promise<Response> {
    return fetch(`http://127.0.0.1:${this.operatorPort}/${path}`, {
      signal: AbortSignal.timeout(5000),
    });
  }
}
