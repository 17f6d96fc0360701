import { useDidUpdate, useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useEffect, useEffectEvent } from "react";
import type { Answer } from "../operations/transport.ts";
import { useSession } from "../session/session.ts";

/** Keeps completion, docs and examples in step with the site's definitions. */
export function useFollowDefinitions(lateAnswer: Answer | undefined): void {
  const { collections, reloadDefinitions } = useSession();
  const { introspect } = useGraphiQLActions();
  const answer = useGraphiQL((state) => state.lastResponse as Answer | null);
  const hasFailed = useGraphiQL((state) => state.fetchError !== null);
  // On failure the old definitions stay, and the next operation shows the cause.
  const reload = useEffectEvent(() => reloadDefinitions().catch(() => undefined));
  const recover = useEffectEvent(() => hasFailed && introspect());

  useEffect(() => {
    if (answer?.operation?.kind === "mutation") reload();
    if (answer?.ok) recover();
  }, [answer]);

  useEffect(() => {
    if (lateAnswer) reload();
  }, [lateAnswer]);

  // Coming back from a terminal is when `allot import` has just run.
  useEffect(() => {
    const onFocus = () => reload();
    addEventListener("focus", onFocus);
    return () => removeEventListener("focus", onFocus);
  }, []);

  useDidUpdate(() => void introspect(), [JSON.stringify(collections)]);
}
