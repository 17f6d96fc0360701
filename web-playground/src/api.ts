/** Relative to the page, so that the playground also works behind a proxy's path prefix. */
export const route = (path: string) => new URL(path, document.baseURI);

export type Role = "VISITOR" | "MEMBER" | "ADMIN";
export type Database = "LIVE" | "SANDBOX";
export type Access = "ANYONE" | "MEMBER" | "OWNER" | "ADMIN";

export interface Site {
  id: string;
  database: Database;
  role: Role;
}

export interface Field {
  name: string;
  type: string;
  list: boolean;
  required: boolean;
  private: boolean;
  readOnly: boolean;
  min: string | null;
  max: string | null;
  references: string | null;
}

export interface Collection {
  name: string;
  fields: Field[];
  permissions: { read: Access; insert: Access };
}

export interface Metric {
  name: string;
  segments: string[];
  record: Access;
}

/** A site as one token sees it. */
export interface Overview {
  site: Site;
  collections: Collection[];
  metrics: Metric[];
  /** By collection, the id of an item that an example can refer to. */
  targets: Record<string, string | undefined>;
}

const OVERVIEW = `query Overview {
  site { id database role }
  collections {
    name
    fields { name type list required private readOnly min max references }
    permissions { read insert }
  }
  metrics { name segments record }
}`;

/** The body of an answer, or an error with the server's own message. */
export function answerOf<T>(status: number, text: string): T {
  let body: T & { errors?: { message: string }[] };
  try {
    body = JSON.parse(text);
  } catch {
    throw new Error(`The server answered with status ${status}. ${text.slice(0, 200)}`);
  }
  if (body.errors) throw new Error(body.errors.map((error) => error.message).join("\n"));
  return body;
}

async function call<T>(path: string, init?: RequestInit): Promise<T> {
  const response = await fetch(route(path), init);
  return answerOf(response.status, await response.text());
}

const post = <T>(path: string, body: unknown, headers = {}) =>
  call<T>(path, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

async function ask<T>(token: string, query: string, variables?: object): Promise<T> {
  const headers = { authorization: `Bearer ${token}` };
  return (await post<{ data: T }>("graphql", { query, variables }, headers)).data;
}

export async function fetchOverview(token: string): Promise<Overview> {
  const overview = await ask<Omit<Overview, "targets">>(token, OVERVIEW);
  // Examples can do without the ids.
  const targets = await fetchTargets(token, overview.collections).catch(() => ({}));
  return { ...overview, targets };
}

/** Anyone but an admin may refer only to an item that exists. */
async function fetchTargets(token: string, collections: Collection[]) {
  const required = collections.flatMap(({ fields }) => fields.filter((field) => field.required));
  const names = new Set(required.flatMap((field) => field.references ?? []));
  if (names.size === 0) return {};
  const lists = [...names].map((name) => `${name}: ${name}_list(first: 1) { nodes { _id } }`);
  type Lists = Record<string, { nodes: { _id: string }[] }>;
  const found = Object.entries(await ask<Lists>(token, `{ ${lists.join(" ")} }`));
  return Object.fromEntries(found.map(([name, { nodes }]) => [name, nodes[0]?._id]));
}

export const removeCollection = (token: string, name: string) =>
  ask(token, "mutation ($name: String!) { removeCollection(name: $name) }", { name });

export const isDevServer = async () => (await call<{ enabled: boolean }>("dev")).enabled;

/** Only `allot dev` has this route. It fills in whatever is left out. */
export const fetchDevToken = ({ id, role, database }: Partial<Site>) =>
  post<{ token: string; sites: string[] }>("dev/token", {
    site: id,
    role: role?.toLowerCase(),
    database: database?.toLowerCase(),
    sub: role === "MEMBER" ? "member-1" : undefined,
  });
