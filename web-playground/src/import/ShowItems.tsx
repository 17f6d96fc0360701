import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import { useOpenExample } from "../examples/ExamplesPanel.tsx";
import { topics } from "../examples/topics.ts";
import { useViews } from "../results/views.tsx";
import { useSession } from "../session/session.ts";

/** Lists a collection's items in a table. */
export function ShowItems(props: { collection: string; onShown(): void }): ReactNode {
  const session = useSession();
  const open = useOpenExample();
  const [, chooseViews] = useViews();

  function show(): void {
    const topic = topics(session).find(
      ({ kind, name }) => kind === "collection" && name === props.collection,
    );
    if (topic?.examples[0]) open(topic.examples[0]);
    chooseViews({ list: "Table" });
    props.onShown();
  }

  return (
    <div className="buttons">
      <Button type="button" variant="primary" autoFocus onClick={show}>
        Show the items
      </Button>
    </div>
  );
}
