import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const cleanups: (() => unknown)[] = [];
after(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

// A test file that fails while it loads runs no hooks, not even those of `exit`.
const children: ChildProcess[] = [];
process.on("uncaughtExceptionMonitor", () => {
  for (const child of children) child.kill();
});

/** Runs when the test file ends, in the reverse order of these calls. */
export function defer(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

export function temporaryDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), "allot-clients-"));
  defer(() => rmSync(directory, { recursive: true }));
  return directory;
}

export async function freeAddress(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  server.close();
  return `127.0.0.1:${port}`;
}

/** Tries until `attempt` stops throwing; at the deadline its last error is the test's. */
export async function eventually<T>(attempt: () => T | Promise<T>, seconds = 30): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

/** Without the developer's own `ALLOT_*` settings, which could point at a real server. */
export const environment = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("ALLOT_")),
);

export async function run(
  program: string,
  args: string[],
  options: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { env: environment, ...options });
  return stdout.trim();
}

/** Starts a server for the rest of the test file, and gives it once `ready` stops throwing. */
export async function launch(
  program: string,
  args: string[],
  ready: () => Promise<unknown>,
): Promise<ChildProcess> {
  const child = spawn(program, args, { env: environment });
  let log = "";
  for (const output of [child.stdout, child.stderr]) output.on("data", (text) => (log += text));
  const exit = once(child, "exit");
  children.push(child);
  defer(() => child.kill() && exit);

  const hasExited = () => child.exitCode !== null;
  const started = eventually(() => hasExited() || ready(), 120);
  const cause = await Promise.race([started, exit]).then(
    () => hasExited() && "it exited",
    (error: Error) => error.message,
  );
  if (cause) throw new Error(`${program} ${args[0]} did not start: ${cause}\n${log}`);
  return child;
}
