import { useDidUpdate, useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useLayoutEffect } from "react";
import { useSession } from "../session/session.ts";
import type { Answer } from "./transport.ts";

const useLastAnswer = (): Answer | null =>
  useGraphiQL((state) => state.lastResponse as Answer | null);

/** The answer to the open tab's last run, if that ran with the token that the bar describes. */
export function useAnswer(): Answer | undefined {
  const { token } = useSession();
  const answer = useLastAnswer();
  // A run that was stopped, or never sent, empties or replaces the text but leaves the old answer.
  const isShown = useGraphiQL(({ tabs, activeTabIndex }) => {
    const text = tabs[activeTabIndex]?.response ?? "";
    return text !== "" && !/^\{\s*"errors": \[\s*\{\s*"message": "Request not sent/.test(text);
  });
  return isShown && answer?.token === token ? answer : undefined;
}

/** Stops what runs under an earlier token, and takes its answers out of the JSON view. */
export function useDropForeignAnswers(): void {
  const { token } = useSession();
  const { stop, updateActiveTabValues } = useGraphiQLActions();
  const editor = useGraphiQL((state) => state.responseEditor);
  const answer = useLastAnswer();

  useDidUpdate(stop, [token]);
  useLayoutEffect(() => {
    if (!answer || answer.token === token) return;
    editor?.setValue("");
    updateActiveTabValues({ response: null });
  }, [answer, token, editor, updateActiveTabValues]);
}
