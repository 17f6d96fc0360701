import { KeyCode, useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { useEffect, useEffectEvent } from "react";
import { firstTabs } from "../examples/topics.ts";
import { useSession } from "../session/session.ts";
import { swallow, useCapture } from "../useCapture.ts";

/** What GraphiQL has no setting for: the editors' typeface and keys, the tab in sight, a first answer. */
export function useEditors(): void {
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

  // Tab indents inside an editor, so it stops at the frame: Enter goes in, and Escape comes out.
  useCapture("keydown", ".graphiql-editor, .result-window", (event) => {
    const editor = [query, variables, response].find(
      (editor) => editor?.getContainerDomNode() === event.target,
    );
    if (!editor || event.key !== "Enter") return;
    swallow(event);
    if (event.ctrlKey || event.metaKey) run();
    else editor.focus();
  });
  useEffect(() => {
    const actions = [query, variables, response].map((editor) =>
      editor?.addAction({
        id: "leave",
        label: "Leave the editor",
        keybindings: [KeyCode.Escape],
        keybindingContext: "!suggestWidgetVisible && !findWidgetVisible",
        run: () => editor.getContainerDomNode().focus(),
      }),
    );
    return () => {
      for (const action of actions) action?.dispose();
    };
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
}
