import { swallow, useCapture } from "../useCapture.ts";

const ACTIONS = ".graphiql-execute-button-primary, :is(.examples, .form, .result) button";

/** A double click, or a held key, acts once. Its repeat would stop the run, or start another. */
export function useSingleRuns(): void {
  useCapture("click", ACTIONS, (event) => {
    if (event.detail > 1) swallow(event);
  });
  useCapture("keydown", `${ACTIONS}, .monaco-editor`, (event) => {
    const isShortcut = event.ctrlKey || event.metaKey;
    const runs = isShortcut || event.target instanceof HTMLButtonElement;
    if (event.repeat && event.key === "Enter" && runs) swallow(event);
  });
}
