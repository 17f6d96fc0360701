// Runs a worker for each core. It loads none of their libraries, since its memory counts too.
import cluster from "node:cluster";
import { once } from "node:events";
import { createServer } from "node:http";
import { availableParallelism } from "node:os";
import { join } from "node:path";

cluster.setupPrimary({ exec: join(import.meta.dirname, "worker.mjs") });
cluster.on("exit", () => process.exit(1));
await Promise.all(
  Array.from({ length: availableParallelism() }, () => once(cluster.fork(), "listening")),
);
const port = Number(process.env.ALLOT_OPERATOR_LISTEN?.split(":")[1]);
createServer((_, response) => response.end()).listen(port, "127.0.0.1");
