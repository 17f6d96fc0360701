import { useEffect } from "react";
import { useBlocker } from "react-router";

export const mayDiscard = (): boolean => confirm("Discard the changes that you have not saved?");

/** While a form has changes, asks before a link, the session bar, Back or a reload takes it away. */
export function useUnsaved(hasChanges: boolean): void {
  const back = useBlocker(
    ({ historyAction }) => hasChanges && historyAction === "POP" && !mayDiscard(),
  );
  useEffect(() => back.reset?.(), [back]);
  useEffect(() => {
    if (!hasChanges) return;
    const listeners = new AbortController();
    const options = { capture: true, signal: listeners.signal };
    function onClick(event: MouseEvent): void {
      const leaves = (event.target as Element).closest("a[href^='#'], .session input");
      if (!leaves || mayDiscard()) return;
      event.preventDefault();
      event.stopPropagation();
    }
    addEventListener("click", onClick, options);
    addEventListener("beforeunload", (event) => event.preventDefault(), options);
    return () => listeners.abort();
  }, [hasChanges]);
}
