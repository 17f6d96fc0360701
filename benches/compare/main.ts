// Fills both servers, checks their answers, times them in turn and prints the table of docs/performance.md.
import assert from "node:assert/strict";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { buildSync } from "esbuild";
import { ask, define, each, fill } from "./client.ts";
import { Contender, type Run } from "./contender.ts";
import { seeded } from "./random.ts";
import { today, WORKLOADS, type Workload } from "./workloads.ts";

const NAMES = Object.keys(WORKLOADS).join();
const USAGE = `benches/compare/run [--only ${NAMES}] [--seconds N] [--rounds 3]`;
const WARM_UP_SECONDS = 15;

const { values: options } = parseArgs({
  options: {
    only: { type: "string", default: NAMES },
    seconds: { type: "string" },
    rounds: { type: "string", default: "3" },
    help: { type: "boolean" },
  },
});
if (options.help) {
  console.log(USAGE);
  process.exit();
}
const rounds = Number(options.rounds);
assert(
  [Number(options.seconds ?? 1), rounds].every((n) => Number.isInteger(n) && n > 0),
  USAGE,
);
const names = options.only.split(",");
const chosen = Object.entries(WORKLOADS).flatMap(([name, workload]) =>
  names.includes(name) ? { name, ...workload } : [],
);
assert(chosen.length === new Set(names).size, USAGE);

/** As plain JavaScript, so that no loader of TypeScript counts towards its time or memory. */
function buildNodeServer(): string {
  const outdir = join(import.meta.dirname, "node_modules/.cache");
  buildSync({
    entryPoints: ["main", "worker"].map((name) => join(import.meta.dirname, `node/${name}.ts`)),
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
  });
  return join(outdir, "main.mjs");
}

async function check(contender: Contender, workload: Workload): Promise<void> {
  const random = seeded(5);
  for (let n = 0; n < workload.checks; n++) await workload.draw(random).check(contender.examiner);
}

async function eventsToday(
  contender: Contender,
  { sites, eventsPerCall }: Workload,
): Promise<number> {
  let count = 0;
  await each(eventsPerCall ? sites : [], async (site) => {
    const call = { kind: "count", site, role: "admin", variables: today() } as const;
    const { total } = await ask<{ total: { count: number } }>(contender, call);
    count += total.count;
  });
  return count;
}

/** Each contender's timed runs. Its server is new, so that its memory is this workload's alone. */
async function compete(contenders: Contender[], workload: Workload): Promise<Run[][]> {
  const entries = await Promise.all(
    contenders.map(async (contender) => {
      await contender.start(workload.variables);
      await check(contender, workload);
      const before = await eventsToday(contender, workload);
      await contender.settle();
      return { contender, before, runs: [] as Run[] };
    }),
  );
  const seconds = Number(options.seconds ?? workload.seconds);
  for (let round = 0; round <= rounds; round++) {
    const duration = round === 0 ? Math.max(seconds, WARM_UP_SECONDS) : seconds;
    for (const { contender, runs } of round % 2 === 1 ? entries : entries.toReversed()) {
      const run = await contender.time(workload, duration, 100 + round);
      console.error(
        `${contender.name}, ${round === 0 ? "warm-up" : `round ${round}`}: ${run.perSecond.toFixed(1)} a second`,
      );
      runs.push(run);
    }
  }
  for (const { contender, before, runs } of entries) {
    if (workload.eventsPerCall) {
      const calls = ((await eventsToday(contender, workload)) - before) / workload.eventsPerCall;
      const all = (figure: keyof Run): number => runs.reduce((sum, run) => sum + run[figure], 0);
      assert(
        all("answered") <= calls && calls <= all("sent"),
        `${contender.name} lost or doubled events`,
      );
    } else {
      await check(contender, workload);
    }
    await contender.stop();
  }
  return entries.map(({ runs }) => runs.slice(1));
}

function median(runs: Run[], figure: keyof Run): number {
  const sorted = runs.map((run) => run[figure]).sort((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

const printed = (figure: number): string =>
  figure.toLocaleString("en", { maximumFractionDigits: figure < 10 ? 1 : 0 });

const contenders = await Promise.all([
  Contender.withMongod("allot", [process.env.ALLOT_BIN ?? assert.fail(USAGE), "serve"]),
  Contender.withMongod("node", [process.execPath, buildNodeServer()]),
]);
const sites = [...new Set(chosen.flatMap((workload) => workload.sites))];
await Promise.all(
  contenders.map(async (contender) => {
    await contender.start();
    if (contender.name === "allot") await define(contender, sites);
    await fill(contender, sites);
    await contender.settle();
    await contender.stop();
  }),
);

console.log(
  "| workload | ratio | a second | p99, ms | server's CPU, µs | MongoDB's CPU, µs | peak MB |",
);
console.log(`| --- |${" ---: |".repeat(6)}`);
for (const workload of chosen) {
  const [allot = [], node = []] = await compete(contenders, workload);
  const figures = [
    "perSecond",
    "p99Millis",
    "serverMicros",
    "mongodMicros",
    "peakMegabytes",
  ] as const;
  const cells = figures.map(
    (figure) => `${printed(median(allot, figure))} / ${printed(median(node, figure))}`,
  );
  const ratio = (median(allot, "perSecond") / median(node, "perSecond")).toFixed(2);
  console.log(`| \`${workload.name}\` | ${ratio} | ${cells.join(" | ")} |`);
}
process.exit();
