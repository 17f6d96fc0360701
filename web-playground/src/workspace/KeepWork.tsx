import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { type ReactNode, useEffect, useEffectEvent, useLayoutEffect, useState } from "react";
import { topics } from "../examples/topics.ts";
import { useSession } from "../session/session.ts";
import { swallow, useCapture } from "../useCapture.ts";
import { Rewritten } from "./Rewritten.tsx";
import type { SiteStorage, Tabs, Text } from "./storage.ts";

/** Saves the tabs, and steps in before the actions of GraphiQL that would lose their text. */
export function KeepWork({ storage }: { storage: SiteStorage }): ReactNode {
  const session = useSession();
  const { addTab } = useGraphiQLActions();
  const { tabs, activeTabIndex, queryEditor, variableEditor, subscription } = useGraphiQL(
    ({ tabs, activeTabIndex, queryEditor, variableEditor, subscription }) => ({
      tabs,
      activeTabIndex,
      queryEditor,
      variableEditor,
      subscription,
    }),
  );
  const [isFull, setFull] = useState(false);

  // The open tab's state follows its editors only after a pause in typing.
  const currentTabs = (): Tabs["tabs"] =>
    tabs.map(({ title, query, variables }, index) =>
      index === activeTabIndex && queryEditor && variableEditor
        ? { title, query: queryEditor.getValue(), variables: variableEditor.getValue() }
        : { title, query, variables },
    );

  const save = useEffectEvent((): void => {
    try {
      storage.saveTabs({ tabs: currentTabs(), activeTabIndex });
      setFull(false);
    } catch {
      setFull(true);
    }
  });
  const texts = JSON.stringify([activeTabIndex, tabs.map((tab) => [tab.query, tab.variables])]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of text is the reason to save
  useEffect(() => save(), [texts]);
  // A layout effect ends while the editors still exist.
  useLayoutEffect(() => {
    const onLeave = (): void => save();
    addEventListener("pagehide", onLeave);
    return () => {
      removeEventListener("pagehide", onLeave);
      onLeave();
    };
  }, []);

  function existsElsewhere(text: Text = {}): boolean {
    if (storage.isInHistory(text)) return true;
    if (text.variables?.trim()) return false;
    const examples = topics(session).flatMap((topic) => topic.examples);
    return !text.query?.trim() || examples.some(({ query }) => query === text.query);
  }

  // The history writes into the open tab, over its text and beside its answer.
  useCapture("click", ".graphiql-history-item-label", () => {
    const hasAnswer = subscription || tabs[activeTabIndex]?.response;
    if (hasAnswer || !existsElsewhere(currentTabs()[activeTabIndex])) addTab();
  });
  useCapture("click", ".graphiql-tab-close", (event) => {
    const buttons = [...document.querySelectorAll(".graphiql-tab-close")];
    const tab = currentTabs()[buttons.findIndex((it) => it.contains(event.target as Node))];
    const question = "This tab’s text is not in the history. Close it, and lose the text?";
    if (!existsElsewhere(tab) && !confirm(question)) swallow(event);
  });
  useCapture("click", ".graphiql-settings-clear-button", (event) => {
    const question = "Remove every site’s tabs and history, the settings and the token?";
    if (!confirm(question)) swallow(event);
  });

  return (
    <>
      <Rewritten existsElsewhere={existsElsewhere} />
      {isFull && (
        <p className="notice problem" role="alert">
          The browser’s storage is full, so a reload would lose your latest text. Close some tabs.
        </p>
      )}
    </>
  );
}
