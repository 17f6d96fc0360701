/** Relative to the page, so that the playground also works behind a proxy's path prefix. */
export const route = (path: string) => new URL(path, document.baseURI);

export type Role = "VISITOR" | "MEMBER" | "ADMIN";
export type Database = "LIVE" | "SANDBOX";
export type Access = "ANYONE" | "MEMBER" | "OWNER" | "ADMIN";

export const allows = (access: Access, role: Role) =>
  role === "ADMIN" || access === "ANYONE" || (role === "MEMBER" && access !== "ADMIN");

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
  format: string | null;
  oneOf: unknown[] | null;
  pattern: string | null;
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
  traffic: boolean;
}

/** A site as one token sees it. */
export interface Overview {
  site: Site;
  collections: Collection[];
  metrics: Metric[];
  /** By collection, the id of an item that an example can refer to. */
  targets: Record<string, string | undefined>;
}

/** No two collections differ in letter case alone, and the server knows each by its own spelling. */
export const findCollection = ({ collections }: Overview, name: string): Collection | undefined =>
  collections.find((collection) => collection.name.toLowerCase() === name.toLowerCase());

const OVERVIEW = `query Overview {
  site { id database role }
  collections {
    name
    fields { name type list required private readOnly min max format oneOf pattern references }
    permissions { read insert }
  }
  metrics { name segments record traffic }
}`;

export const UNREACHABLE = `The server at ${location.host} does not answer. Check that it is running, and try again.`;

/** The request did not get to Allot, or its answer did not get back. */
export class Unreachable extends Error {
  /** `status` is that of a proxy which answered instead. */
  constructor(status?: number) {
    super(status ? `${UNREACHABLE} (Status ${status}.)` : UNREACHABLE);
  }
}

/** The body of an answer, or an error with the server's own message. */
export function answerOf<T>(status: number, text: string): T {
  let body: T & { errors?: { message: string }[] };
  try {
    body = JSON.parse(text);
  } catch {
    throw new Unreachable(status);
  }
  if (body.errors) throw new Error(body.errors.map((error) => error.message).join("\n"));
  return body;
}

/** As `fetch`, but it gives a whole response of JSON, or fails in plain words. */
export async function fetchJson(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  let response: Response;
  try {
    response = await fetch(url, init);
    await response.clone().arrayBuffer();
  } catch {
    throw new Unreachable();
  }
  if (!response.headers.get("content-type")?.includes("json")) {
    throw new Unreachable(response.status);
  }
  return response;
}

async function call<T>(path: string, init?: RequestInit): Promise<T> {
  const response = await fetchJson(route(path), init);
  return answerOf(response.status, await response.text());
}

const post = <T>(path: string, body: unknown, headers = {}) =>
  call<T>(path, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

async function ask<T>(token: string, query: string): Promise<T> {
  const headers = { authorization: `Bearer ${token}` };
  return (await post<{ data: T }>("graphql", { query }, headers)).data;
}

export async function fetchOverview(token: string): Promise<Overview> {
  const overview = await ask<Omit<Overview, "targets">>(token, OVERVIEW);
  return { ...overview, targets: await fetchTargets(token, overview) };
}

async function fetchTargets(
  token: string,
  { site, collections }: Omit<Overview, "targets">,
): Promise<Overview["targets"]> {
  const required = collections.flatMap(({ fields }) => fields.filter((field) => field.required));
  const lists = collections
    .filter(({ name }) => required.some(({ references }) => references === name))
    .filter(({ permissions }) => allows(permissions.read, site.role))
    .map(({ name }) => `${name}: ${name}_list(first: 1) { nodes { _id } }`);
  if (lists.length === 0) return {};
  type Lists = Record<string, { nodes: { _id: string }[] }>;
  // Examples can do without the ids.
  const found = await ask<Lists>(token, `{ ${lists.join(" ")} }`).catch((): Lists => ({}));
  return Object.fromEntries(
    Object.entries(found).map(([name, { nodes }]) => [name, nodes[0]?._id]),
  );
}

export const isDevServer = async () => (await call<{ enabled: boolean }>("dev")).enabled;

/** Only `allot dev` has this route. It fills in whatever is left out. */
export const fetchDevToken = ({ id, role, database }: Partial<Site>) =>
  post<{ token: string; sites: string[] }>("dev/token", {
    site: id,
    role: role?.toLowerCase(),
    database: database?.toLowerCase(),
    sub: role === "MEMBER" ? "member-1" : undefined,
  });
