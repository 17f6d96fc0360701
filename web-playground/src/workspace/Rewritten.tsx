import { Button, useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { parse, TokenKind } from "graphql";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";
import type { Text } from "./storage.ts";

/** Printing an operation anew drops its comments, and all of a text that does not parse. */
function losesText(before: string, after: string): boolean {
  try {
    for (let token = parse(before).loc?.startToken; token; token = token.next ?? undefined) {
      if (token.kind === TokenKind.COMMENT && !after.includes(token.value.trim())) return true;
    }
    return false;
  } catch {
    return before !== after;
  }
}

/** Offers the text back after the Query Builder or Merge fragments, which Undo cannot take back. */
export function Rewritten(props: { existsElsewhere(text: Text): boolean }): ReactNode {
  const { addTab } = useGraphiQLActions();
  const editor = useGraphiQL((state) => state.queryEditor);
  const tab = useGraphiQL(({ tabs, activeTabIndex }) => tabs[activeTabIndex]?.id);
  const [lost, setLost] = useState<{ tab?: string; query: string }>();

  const onRewrite = useEffectEvent((query: string, after: string): void => {
    if (losesText(query, after) && !props.existsElsewhere({ query })) setLost({ tab, query });
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of tab replaces the text too, but loses none
  useEffect(() => {
    setLost(undefined);
    let text = editor?.getValue() ?? "";
    const listener = editor?.onDidChangeModelContent(({ isFlush }) => {
      const before = text;
      text = editor.getValue();
      if (isFlush) onRewrite(before, text);
    });
    return () => listener?.dispose();
  }, [editor, tab]);

  if (!lost || lost.tab !== tab) return null;
  const restore = (): void => {
    addTab();
    editor?.setValue(lost.query);
  };
  return (
    <div className="notice" role="status">
      <span>The operation was rewritten without its comments or unfinished parts.</span>
      <Button type="button" onClick={restore}>
        Open the earlier text
      </Button>
    </div>
  );
}
