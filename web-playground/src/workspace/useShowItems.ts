import { useOpenExample } from "../examples/ExamplesPanel.tsx";
import { topics } from "../examples/topics.ts";
import { useViews } from "../results/views.tsx";
import { useSession } from "../session/session.ts";

/** Lists a collection's items in a table. */
export function useShowItems(): (collection: string) => void {
  const session = useSession();
  const open = useOpenExample();
  const [, chooseViews] = useViews();

  return (collection) => {
    const topic = topics(session).find(
      ({ kind, name }) => kind === "collection" && name === collection,
    );
    if (topic?.examples[0]) open(topic.examples[0]);
    chooseViews({ list: "Table" });
  };
}
