// The fastest server that a team would write by hand for one fixed schema.
import { createVerifier } from "fast-jwt";
import Fastify from "fastify";
import mercurius, { type IResolvers } from "mercurius";
import { MongoClient } from "mongodb";
import { itemResolvers } from "./items.ts";
import { metricResolvers } from "./metrics.ts";
import { SCHEMA } from "./schema.ts";

const setting = (name: string): string => process.env[`ALLOT_${name}`] ?? "";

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
  .listen({ host: "127.0.0.1", port: Number(setting("LISTEN").split(":")[1]) });
