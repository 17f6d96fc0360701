import type { TransportRequest } from "@graphiql/toolkit";
import {
  type DocumentNode,
  type FieldNode,
  getOperationAST,
  Kind,
  type OperationTypeNode,
  parse,
  type SelectionNode,
} from "graphql";

/** An operation as it was sent. */
export interface Operation {
  kind: `${OperationTypeNode}`;
  name?: string;
  text: string;
  variables?: Record<string, unknown>;
  /** The field that gave the value at a path of the answer, whatever its alias. */
  fieldAt(path: string[]): FieldNode | undefined;
}

function fieldsIn(selections: readonly SelectionNode[], document: DocumentNode): FieldNode[] {
  return selections.flatMap((selection) => {
    if (selection.kind === Kind.FIELD) return [selection];
    const fragment =
      selection.kind === Kind.INLINE_FRAGMENT
        ? selection
        : document.definitions
            .filter((definition) => definition.kind === Kind.FRAGMENT_DEFINITION)
            .find(({ name }) => name.value === selection.name.value);
    return fieldsIn(fragment?.selectionSet.selections ?? [], document);
  });
}

export function operationOf(request: TransportRequest): Operation | undefined {
  const { query: text, operationName, variables } = request;
  let document: DocumentNode;
  try {
    document = parse(text);
  } catch {
    return undefined;
  }
  const definition = getOperationAST(document, operationName);
  if (!definition) return undefined;

  const fieldAt = (path: string[]): FieldNode | undefined => {
    let selections = definition.selectionSet.selections;
    let fields: FieldNode[] = [];
    for (const key of path) {
      fields = fieldsIn(selections, document).filter(
        ({ alias, name }) => (alias ?? name).value === key,
      );
      selections = fields.flatMap((field) => field.selectionSet?.selections ?? []);
    }
    return fields[0];
  };
  return { kind: definition.operation, name: definition.name?.value, text, variables, fieldAt };
}
