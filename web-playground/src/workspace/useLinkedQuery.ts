import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { parse, print } from "graphql";
import { useEffect, useEffectEvent } from "react";
import { useSearchParams } from "react-router";

/** Opens the operation that another view has put into the address. Anyone can write a link, so only a query is run. */
export function useLinkedQuery(): void {
  const [address, setAddress] = useSearchParams();
  const { addTab, run } = useGraphiQLActions();
  const query = useGraphiQL((state) => state.queryEditor);
  const variables = useGraphiQL((state) => state.variableEditor);
  const isReady = useGraphiQL(
    (state) => state.responseEditor !== undefined && state.schema != null,
  );
  const linked = address.get("query");

  const open = useEffectEvent((text: string) => {
    const { tidy, onlyReads } = read(text);
    addTab();
    query?.setValue(tidy);
    variables?.setValue(address.get("variables") ?? "");
    if (onlyReads) run();
    setAddress({}, { replace: true });
  });
  useEffect(() => {
    if (linked && query && variables && isReady) open(linked);
  }, [linked, query, variables, isReady]);
}

function read(text: string): { tidy: string; onlyReads: boolean } {
  try {
    const document = parse(text);
    const writes = document.definitions.some((it) => "operation" in it && it.operation !== "query");
    return { tidy: print(document), onlyReads: !writes };
  } catch {
    return { tidy: text, onlyReads: false };
  }
}
