// Starts programs, measures them through /proc, and ends them with this one.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const TEMPORARY = mkdtempSync(join(tmpdir(), "allot-compare-"));

export interface Usage {
  cpuMicros: number;
  peakMegabytes: number;
}

const running = new Set<Program>();
process.on("exit", () => {
  for (const program of running) program.signal("SIGKILL");
  rmSync(TEMPORARY, { recursive: true, force: true, maxRetries: 10 });
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));

/** It leads a process group, so that its workers are measured and ended with it. */
export class Program {
  private readonly child: ChildProcess;
  private readonly log: string;

  constructor(
    readonly name: string,
    [command = "", ...args]: string[],
    variables: Record<string, string> = {},
  ) {
    this.log = join(TEMPORARY, `${name}.log`);
    const [out, env] = [openSync(this.log, "w"), { ...process.env, ...variables }];
    this.child = spawn(command, args, { detached: true, env, stdio: ["ignore", out, out] });
    closeSync(out);
    running.add(this);
    this.child.on("exit", () => running.delete(this));
  }

  get isRunning(): boolean {
    return running.has(this);
  }

  get output(): string {
    return readFileSync(this.log, "utf8").slice(-3000);
  }

  signal(signal: NodeJS.Signals): void {
    if (this.child.pid && this.isRunning) process.kill(-this.child.pid, signal);
  }

  async stop(): Promise<void> {
    this.signal("SIGTERM");
    while (this.isRunning) await sleep(50);
  }

  async until(holds: () => Promise<boolean>): Promise<void> {
    const deadline = Date.now() + 120_000;
    while (!(await holds().catch(() => false))) {
      if (!this.isRunning || Date.now() > deadline)
        throw new Error(`gave up on ${this.name}:\n${this.output}`);
      await sleep(100);
    }
  }

  usage(): Usage {
    const usage = { cpuMicros: 0, peakMegabytes: 0 };
    for (const id of readdirSync("/proc").filter(Number)) {
      try {
        // After the name come the state, the parent and the group; and further on, hundredths of a second of CPU.
        const stat = readFileSync(`/proc/${id}/stat`, "utf8").replace(/.*\) /s, "").split(" ");
        if (Number(stat[2]) !== this.child.pid) continue;
        usage.cpuMicros += (Number(stat[11]) + Number(stat[12])) * 10_000;
        usage.peakMegabytes +=
          Number(readFileSync(`/proc/${id}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1]) / 1024;
      } catch {
        // The process has ended meanwhile.
      }
    }
    return usage;
  }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}
