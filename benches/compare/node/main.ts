// The fastest server that a team would write by hand for one fixed schema, with a worker for each core.
import cluster from "node:cluster";
import { once } from "node:events";
import { createServer } from "node:http";
import { availableParallelism } from "node:os";
import { createVerifier } from "fast-jwt";
import Fastify from "fastify";
import mercurius, { type IResolvers } from "mercurius";
import { MongoClient } from "mongodb";
import { itemResolvers } from "./items.ts";
import { metricResolvers } from "./metrics.ts";
import { SCHEMA } from "./schema.ts";

const setting = (name: string): string => process.env[`ALLOT_${name}`] ?? "";
const address = (name: string): { host: string; port: number } => ({
  host: "127.0.0.1",
  port: Number(setting(name).split(":")[1]),
});

async function serve(): Promise<void> {
  const options = {
    writeConcern: { w: "majority" },
    retryWrites: false,
    enableUtf8Validation: false,
  } as const;
  const db = new MongoClient(setting("MONGODB_URI"), options).db("node");
  const [items, metrics] = [await itemResolvers(db), metricResolvers(db)];
  const verify = createVerifier({ key: setting("JWT_SECRET"), algorithms: ["HS256"], cache: 5000 });
  const resolvers: Record<string, object> = {
    ...items,
    ...metrics,
    Query: { ...items.Query, ...metrics.Query },
    Mutation: { ...items.Mutation, ...metrics.Mutation },
    Decimal: { serialize: String },
  };
  await Fastify({ bodyLimit: 16 << 20 })
    .register(mercurius, {
      schema: SCHEMA,
      jit: 1,
      resolvers: resolvers as IResolvers,
      context: (request) => ({
        claims: verify(request.headers.authorization?.slice("Bearer ".length) ?? ""),
      }),
    })
    .listen(address("LISTEN"));
}

if (cluster.isWorker) {
  await serve();
} else {
  cluster.on("exit", () => process.exit(1));
  await Promise.all(
    Array.from({ length: availableParallelism() }, () => once(cluster.fork(), "listening")),
  );
  createServer((_, response) => response.end()).listen(address("OPERATOR_LISTEN"));
}
