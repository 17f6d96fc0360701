import type { TransportRequest } from "@graphiql/toolkit";
import type { FormattedExecutionResult, GraphQLFormattedError } from "graphql";
import { createClient } from "graphql-ws";
import { route, UNREACHABLE } from "../api.ts";

const MOST_CHANGES = 200;
/** A burst of changes is drawn once in this time, and not once for each change. */
const REDRAW_MS = 100;
const PING_MS = 10_000;

/** All that a subscription has received so far. */
export interface Watch {
  /** The latest changes, newest first. */
  changes: unknown[];
  count: number;
  latest?: FormattedExecutionResult["data"];
  errors?: readonly GraphQLFormattedError[];
  ended?: "by the server" | "disconnected";
}

/**
 * Runs a subscription until the request's signal stops it. It never reconnects: the server does
 * not replay changes, so the list would have a gap that nobody could see.
 */
export async function* watch(request: TransportRequest, token: string): AsyncGenerator<Watch> {
  const { query, variables, operationName, signal } = request;
  const start: Watch = { changes: [], count: 0 };
  let state = start;
  let connected = false;
  let pongTimeout: ReturnType<typeof setTimeout> | undefined;
  const update = (part: Partial<Watch>): void => {
    state = { ...state, ...part };
  };

  function disconnect(cause: unknown): void {
    if (state.ended) return;
    const otherwise = connected ? "The connection was lost." : UNREACHABLE;
    const message = (cause instanceof CloseEvent && cause.reason) || otherwise;
    update({ errors: [{ message }], ended: "disconnected" });
    unsubscribe();
  }

  const socket = createClient({
    url: route("graphql").href.replace(/^http/, "ws"),
    connectionParams: { authorization: `Bearer ${token}` },
    retryAttempts: 0,
    keepAlive: PING_MS,
    on: {
      connected() {
        connected = true;
        update({});
      },
      // After a normal closure, as by a proxy, the client would reconnect in spite of `retryAttempts`.
      closed: disconnect,
      // A network that goes silent closes no socket.
      ping(received) {
        if (!received) pongTimeout = setTimeout(() => socket.terminate(), PING_MS);
      },
      pong: () => clearTimeout(pongTimeout),
    },
  });
  const unsubscribe = socket.subscribe(
    { query, variables, operationName },
    {
      next: ({ data, errors = state.errors }) =>
        update({
          changes: [...Object.values(data ?? {}), ...state.changes].slice(0, MOST_CHANGES),
          count: state.count + (data ? 1 : 0),
          latest: data,
          errors,
        }),
      error: (cause) =>
        Array.isArray(cause)
          ? update({ errors: cause, ended: "by the server" })
          : disconnect(cause),
      complete: () => update({ ended: state.ended ?? "by the server" }),
    },
  );
  signal?.addEventListener("abort", unsubscribe);

  let shown = start;
  while (!shown.ended && !signal?.aborted) {
    await new Promise((resolve) => setTimeout(resolve, REDRAW_MS));
    if (state === shown) continue;
    shown = state;
    yield shown;
  }
}
