import type { DocumentTypeDecoration } from "@graphql-typed-document-node/core";
import { type Access, OverviewDocument, type OverviewQuery, type Role } from "./generated.ts";

export type { Database, Role } from "./generated.ts";
export type Site = Omit<OverviewQuery["site"], "timeZone">;
export type Collection = OverviewQuery["collections"][number];
export type Field = Collection["fields"][number];
export type Metric = OverviewQuery["metrics"][number];

/** An operation's text, which knows the types of its answer and its variables. */
export type Operation<Result, Variables> = string | DocumentTypeDecoration<Result, Variables>;
export type Ask = <Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
) => Promise<Result>;

/** Relative to the page, so that the console also works behind a proxy's path prefix. */
export const route = (path: string): URL => new URL(path, document.baseURI);

export const allows = (access: Access, role: Role): boolean =>
  role === "ADMIN" || access === "ANYONE" || (role === "MEMBER" && access !== "ADMIN");

/** A site as one token sees it. */
export interface Overview extends OverviewQuery {
  /** By collection, the id of an item that an example can refer to. */
  targets: Record<string, string | undefined>;
}

/** No two collections differ in letter case alone, and the server knows each by its own spelling. */
export const findCollection = ({ collections }: Overview, name: string): Collection | undefined =>
  collections.find((collection) => collection.name.toLowerCase() === name.toLowerCase());

export const UNREACHABLE = `The server at ${location.host} does not answer. Check that it is running, and try again.`;

/** The request did not get to Allot, or its answer did not get back. */
export class Unreachable extends Error {
  /** `status` is that of a proxy which answered instead. */
  constructor(status?: number) {
    super(status ? `${UNREACHABLE} (Status ${status}.)` : UNREACHABLE);
  }
}

/** The server has answered with errors. The code is the first one's. */
export class Refused extends Error {
  constructor(
    message: string,
    readonly code: string | undefined,
  ) {
    super(message);
  }
}

export const codeOf = (error: unknown): string | undefined =>
  error instanceof Refused ? error.code : undefined;

/** The body of an answer, or an error with the server's own message. */
export function answerOf<T>(status: number, text: string): T {
  let body: T & { errors?: { message: string; extensions?: { code: string } }[] };
  try {
    body = JSON.parse(text);
  } catch {
    throw new Unreachable(status);
  }
  if (!body.errors) return body;
  const messages = new Set(body.errors.map((error) => error.message));
  throw new Refused([...messages].join("\n"), body.errors[0]?.extensions?.code);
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

export async function ask<Result, Variables>(
  token: string,
  operation: Operation<Result, Variables>,
  variables: Variables,
): Promise<Result> {
  const headers = { authorization: `Bearer ${token}` };
  return (await post<{ data: Result }>("graphql", { query: String(operation), variables }, headers))
    .data;
}

export async function fetchOverview(token: string): Promise<Overview> {
  const overview = await ask(token, OverviewDocument, {});
  return { ...overview, targets: await fetchTargets(token, overview) };
}

async function fetchTargets(
  token: string,
  { site, collections }: OverviewQuery,
): Promise<Overview["targets"]> {
  const required = collections.flatMap(({ fields }) => fields.filter((field) => field.required));
  const lists = collections
    .filter(({ name }) => required.some(({ references }) => references === name))
    .filter(({ permissions }) => allows(permissions.read, site.role))
    .map(({ name }) => `${name}: ${name}_list(first: 1) { nodes { _id } }`);
  if (lists.length === 0) return {};
  type Lists = Record<string, { nodes: { _id: string }[] }>;
  // Examples can do without the ids.
  const found = await ask<Lists, object>(token, `{ ${lists.join(" ")} }`, {}).catch(
    (): Lists => ({}),
  );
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
