import {
  createTransport,
  type Transport,
  type TransportRequest,
  type TransportResponse,
} from "@graphiql/toolkit";
import { type ExecutionResult, GraphQLError } from "graphql";
import { fetchJson, route } from "../api.ts";
import { type Operation, operationOf } from "./operation.ts";
import { type Watch, watch } from "./watch.ts";

/** A response with what was asked, and by whom. GraphiQL keeps the last one of each tab. */
export interface Answer extends TransportResponse {
  body: ExecutionResult;
  token: string;
  /** Absent if the text is no operation, which the server then says. */
  operation?: Operation;
  watch?: Watch;
}

const MAYBE_STORED = "The mutation may have been applied: check before you run it again.";

const errorsOf = (...messages: string[]): GraphQLError[] =>
  messages.map((message) => new GraphQLError(message));

/** `onLateAnswer` gets the answer to a mutation that GraphiQL has stopped waiting for. */
export function transportFor(token: string, onLateAnswer: (answer: Answer) => void): Transport {
  const http = createTransport({
    url: route("graphql").href,
    headers: { authorization: `Bearer ${token}` },
    supportedMethods: ["POST"],
    enableIncrementalDelivery: false,
    fetch: fetchJson,
  });

  // GraphiQL's status bar reads `ok` as the state of the connection.
  async function ask(request: TransportRequest, operation?: Operation): Promise<Answer> {
    const start = performance.now();
    try {
      const response = (await http.send(request)) as Answer;
      return { ...response, ok: response.status !== 401, token, operation };
    } catch (error) {
      const doubt = operation?.kind === "mutation" ? [MAYBE_STORED] : [];
      const body = { errors: errorsOf((error as Error).message, ...doubt) };
      const timing = { totalMs: performance.now() - start };
      return { ok: false, status: 0, body, timing, size: {}, token, operation };
    }
  }

  // Hanging up would not take the mutation back, only hide what it did.
  async function mutate(request: TransportRequest, operation: Operation): Promise<Answer> {
    const answer = await ask({ ...request, signal: undefined }, operation);
    if (request.signal?.aborted) onLateAnswer(answer);
    return answer;
  }

  async function* subscribe(
    request: TransportRequest,
    operation: Operation,
  ): AsyncGenerator<Answer> {
    const start = performance.now();
    for await (const state of watch(request, token)) {
      yield {
        ok: state.ended !== "disconnected",
        body: { data: state.latest ?? null, errors: state.errors as GraphQLError[] | undefined },
        timing: { totalMs: performance.now() - start },
        size: {},
        token,
        operation,
        watch: state,
      };
    }
  }

  return {
    ...http,
    send(request) {
      const operation = operationOf(request);
      if (operation?.kind === "subscription") return subscribe(request, operation);
      if (operation?.kind === "mutation") return mutate(request, operation);
      return ask(request, operation);
    },
  };
}
