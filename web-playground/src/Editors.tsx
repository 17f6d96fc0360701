import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useEffect, useEffectEvent } from "react";
import { firstTabs } from "./examples/topics.ts";
import { useSession } from "./session/session.ts";

/** What GraphiQL has no setting for: the editors' typeface, the tab in sight, a first answer. */
export function Editors() {
  const session = useSession();
  const { run } = useGraphiQLActions();
  const query = useGraphiQL((state) => state.queryEditor);
  const variables = useGraphiQL((state) => state.variableEditor);
  const response = useGraphiQL((state) => state.responseEditor);
  const activeTab = useGraphiQL((state) => state.activeTabIndex);

  useEffect(() => {
    for (const editor of [query, variables, response]) {
      if (!editor) continue;
      const style = getComputedStyle(editor.getContainerDomNode());
      editor.updateOptions({
        fontFamily: style.getPropertyValue("--font-family-mono"),
        // Its warnings are for source code, and would box the ’ or the Cyrillic in people's text.
        unicodeHighlight: { ambiguousCharacters: false },
        wordWrap: "on",
        fontSize: Number.parseFloat(style.getPropertyValue("--font-size-body")),
      });
    }
  }, [query, variables, response]);

  useEffect(() => {
    const tab = document.getElementById(`graphiql-session-tab-${activeTab}`)?.parentElement;
    tab?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [activeTab]);

  // Only our own queries run unasked: a restored tab may hold a mutation.
  const runIfExample = useEffectEvent((text: string) => {
    if (firstTabs(session).some((tab) => tab.query === text)) run();
  });
  useEffect(() => {
    if (query && response) runIfExample(query.getValue());
  }, [query, response]);

  return null;
}
