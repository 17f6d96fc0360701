import {
  keepPreviousData,
  type StaleTime,
  type UseQueryResult,
  useQuery,
} from "@tanstack/react-query";
import { type Ask, ask, type Operation } from "../api.ts";
import { useSession } from "../session/session.ts";

/** Runs operations with the session's token. */
export function useAsk(): Ask {
  const { token } = useSession();
  return (operation, variables) => ask(token, operation, variables);
}

interface Options {
  enabled?: boolean;
  refetchInterval?: number;
  /** The last answer stays in sight while that for new variables is on its way. */
  keepsLast?: boolean;
}

/** A query's answer, which is asked for again after each write and when the window regains focus. */
export function useAnswer<Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  { keepsLast, ...options }: Options = {},
): UseQueryResult<Result> {
  const ask = useAsk();
  return useQuery({
    queryKey: [String(operation), variables],
    queryFn: () => ask(operation, variables),
    placeholderData: keepsLast ? keepPreviousData : undefined,
    ...options,
  });
}

/** A `staleTime` for an answer that is kept as it is once it has come. Until then, a reconnection asks again. */
export const onceAnswered = ({ state }: { state: { data: unknown } }): StaleTime =>
  state.data === undefined ? 0 : "static";
