import { Button, useGraphiQL, useGraphiQLActions, useOperationsEditorState } from "@graphiql/react";
import { type FieldNode, Kind } from "graphql";
import type { ReactNode } from "react";
import type { Page } from "./pages.ts";

const afterOf = (field: FieldNode) =>
  field.arguments?.find(({ name }) => name.value === "after")?.value;

/** The operation's text with the cursor as the field's `after`, and all else as it was typed. */
function withCursor({ operation: { text }, field, cursor }: Page): string {
  const splice = (start = 0, end = 0, insert: string): string =>
    text.slice(0, start) + insert + text.slice(end);
  const value = JSON.stringify(cursor);
  const after = afterOf(field)?.loc;
  if (after) return splice(after.start, after.end, value);
  const last = field.arguments?.at(-1)?.loc?.end;
  if (last) return splice(last, last, `, after: ${value}`);
  return splice(field.name.loc?.end, field.name.loc?.end, `(after: ${value})`);
}

/** Writes the page's cursor into the editor and runs that, so the answer is the text's own. */
export function NextPage({ page }: { page: Page }): ReactNode {
  const { operation, field, hasNext, cursor } = page;
  const { run } = useGraphiQLActions();
  const queryEditor = useGraphiQL((state) => state.queryEditor);
  const variableEditor = useGraphiQL((state) => state.variableEditor);
  const [text] = useOperationsEditorState();

  // To run a mutation again would write again.
  if (operation.kind !== "query" || hasNext === false) return null;
  if (!hasNext || !cursor) {
    return (
      <span>
        To page, select <code>{"pageInfo { hasNextPage endCursor }"}</code>
      </span>
    );
  }

  function turn(): void {
    const after = afterOf(field);
    const [editor, text] =
      after?.kind === Kind.VARIABLE
        ? [
            variableEditor,
            JSON.stringify({ ...operation.variables, [after.name.value]: cursor }, null, 2),
          ]
        : [queryEditor, withCursor(page)];
    const range = editor?.getModel()?.getFullModelRange();
    if (!editor || !range) return;
    // Unlike `setValue`, an edit can be undone.
    editor.pushUndoStop();
    editor.executeEdits(null, [{ range, text }]);
    run();
  }

  return (
    <Button type="button" disabled={text !== operation.text} onClick={turn}>
      Next page
    </Button>
  );
}
