// Items of all sites in one collection, under Allot's compound key.
import { randomUUID } from "node:crypto";
import DataLoader from "dataloader";
import type { Db } from "mongodb";
import type { Claims, Context } from "./schema.ts";

interface Key extends Claims {
  collectionName: string;
  _id: string;
}
interface Item {
  _id: Key;
  price?: number;
  brand?: string;
}
type Input = Omit<Item, "_id"> & { _id?: string };
interface ListArguments {
  filter: Record<string, Record<string, unknown>>;
  orderBy: { price: "ASC" | "DESC" }[];
  first: number;
}
type Resolvers = Record<"Query" | "Mutation" | "Products_Item", object>;

const projection = { _createdDate: 0, _updatedDate: 0 };
const keyOf = ({ site, database }: Claims, collectionName: string, _id: string): Key => ({
  site,
  database,
  collectionName,
  _id,
});
const textOf = (key: Key): string => `${key.site}/${key.database}/${key.collectionName}/${key._id}`;

export async function itemResolvers(db: Db): Promise<Resolvers> {
  const items = db.collection<Item>("items");
  await items.createIndex({
    "_id.site": 1,
    "_id.database": 1,
    "_id.collectionName": 1,
    price: 1,
    "_id._id": 1,
  });

  // The requests of one turn of the event loop share a query, and nothing is kept after it.
  const loader: DataLoader<Key, Item | undefined, string> = new DataLoader(
    async (keys) => {
      loader.clearAll();
      const found = await items
        .find({ _id: { $in: keys } }, { projection, batchSize: keys.length + 1 })
        .toArray();
      const byKey = new Map(found.map((item) => [textOf(item._id), item]));
      return keys.map((key) => byKey.get(textOf(key)));
    },
    { cacheKeyFn: textOf, batchScheduleFn: setImmediate },
  );

  async function list(
    _: unknown,
    { filter, orderBy, first }: ListArguments,
    { claims }: Context,
  ): Promise<object> {
    const query: Record<string, unknown> = {
      "_id.site": claims.site,
      "_id.database": claims.database,
      "_id.collectionName": "products",
    };
    for (const field in filter) {
      const tests: Record<string, unknown> = {};
      for (const operator in filter[field]) tests[`$${operator}`] = filter[field][operator];
      query[field] = tests;
    }
    const direction = orderBy[0]?.price === "ASC" ? 1 : -1;
    const sort = { price: direction, "_id._id": direction } as const;
    const nodes = await items
      .find(query, { projection, sort, limit: first + 1, batchSize: first + 2 })
      .toArray();
    const [hasNextPage, last] = [nodes.splice(first).length > 0, nodes.at(-1)];
    const endCursor =
      last && Buffer.from(JSON.stringify([last.price, last._id._id])).toString("base64url");
    return { nodes, pageInfo: { hasNextPage, endCursor } };
  }

  async function insert(collection: string, inputs: Input[], { claims }: Context): Promise<Item[]> {
    const now = new Date();
    const rows = inputs.map((input) => ({
      ...input,
      _id: keyOf(claims, collection, input._id ?? randomUUID()),
      _createdDate: now,
      _updatedDate: now,
    }));
    await items.insertMany(rows, { ordered: false });
    return rows;
  }
  const insertMany =
    (collection: string) => async (_: unknown, args: { items: Input[] }, context: Context) => ({
      applied: (await insert(collection, args.items, context)).length,
    });

  return {
    Products_Item: {
      _id: (item: Item) => item._id._id,
      brand: (item: Item) => item.brand && loader.load(keyOf(item._id, "brands", item.brand)),
    },
    Query: {
      products_get: (_: unknown, { id }: { id: string }, { claims }: Context) =>
        loader.load(keyOf(claims, "products", id)),
      products_list: list,
    },
    Mutation: {
      products_insert: async (_: unknown, { item }: { item: Input }, context: Context) =>
        (await insert("products", [item], context))[0],
      products_insertMany: insertMany("products"),
      brands_insertMany: insertMany("brands"),
    },
  };
}
