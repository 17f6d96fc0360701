import { Button } from "@graphiql/react";
import { useInfiniteQuery } from "@tanstack/react-query";
import { dequal as isSame } from "dequal/lite";
import { History as Clock } from "lucide-react";
import type { ReactNode } from "react";
import { Empty, Loaded, Problem } from "../ui/Loaded.tsx";
import { useNotify } from "../ui/Notices.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";
import { counted } from "../words.ts";
import { history, type Version } from "./documents.ts";
import { type Item, labelOf, type Shape, titleOf } from "./shape.ts";
import { useChanges } from "./useChanges.ts";
import { toText, when } from "./values.ts";

interface Props {
  shape: Shape;
  /** Absent for the whole collection's. */
  id?: string;
  onRestored(): void;
}

/** Each change with what it did, newest first, and a way back to before it. */
export function History({ shape, id, onRestored }: Props): ReactNode {
  const [ask, notify, changes] = [useAsk(), useNotify(), useChanges(shape)];
  const { collection, type, selection } = shape;
  const answer = useInfiniteQuery({
    queryKey: ["history", collection.name, id],
    gcTime: 0,
    initialPageParam: undefined as string | undefined,
    async queryFn({ pageParam: after }) {
      const { page } = await ask(history(shape), { id, first: 30, after });
      const filter = { _id: { in: page.nodes.map(({ item }) => item._id) } };
      const now = `query Now($filter: ${type}_Filter) { now: ${collection.name}_list(filter: $filter) { nodes ${selection} } }`;
      return {
        ...page,
        items: (await ask<{ now: { nodes: Item[] } }, object>(now, { filter })).now.nodes,
      };
    },
    getNextPageParam: ({ pageInfo }) => (pageInfo.hasNextPage ? pageInfo.endCursor : undefined),
  });
  const present = (id: string): Item | undefined =>
    answer.data?.pages.flatMap(({ items }) => items).find((item) => item._id === id);
  const restore = useWrite(async (version: Version) => {
    await changes.restore(version, present(version.item._id)?._revision);
    notify({
      text: `“${titleOf(version.item, collection)}” is as it was until ${when(version.until)}.`,
    });
    onRestored();
  });

  return (
    <Loaded answer={answer}>
      {({ pages }) => {
        const versions = pages.flatMap(({ nodes }) => nodes);
        if (versions.length === 0) {
          return (
            <Empty icon={Clock} title="No earlier versions">
              {changes.keepsHistory
                ? `They are kept for ${counted(collection.historyDays, "day")}.`
                : "This collection keeps none."}
            </Empty>
          );
        }
        return (
          <>
            <Problem error={restore.error} />
            <ol className="history">
              {versions.map((version, index) => {
                const { item, until, by, removed } = version;
                const after = versions
                  .slice(0, index)
                  .findLast((later) => later.item._id === item._id)?.item;
                return (
                  <li key={`${item._id} ${item._revision} ${until}`}>
                    <div>
                      <b>
                        {removed ? "Removed" : "Changed"}{" "}
                        {id === undefined && `“${titleOf(item, collection)}”`}
                      </b>
                      <p className="hint">
                        {when(until)} {by && `by ${by}`}
                      </p>
                      {!removed && (
                        <Differences
                          shape={shape}
                          before={item}
                          after={after ?? present(item._id)}
                        />
                      )}
                    </div>
                    <Button
                      type="button"
                      disabled={restore.isPending}
                      onClick={() => restore.mutate(version)}
                    >
                      {removed ? "Bring it back" : "Go back to before"}
                    </Button>
                  </li>
                );
              })}
            </ol>
            {answer.hasNextPage && (
              <Button type="button" onClick={() => answer.fetchNextPage()}>
                Show older changes
              </Button>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Differences({
  shape,
  before,
  after,
}: {
  shape: Shape;
  before: Item;
  after?: Item;
}): ReactNode {
  const changed = shape.shown.filter(({ name }) => after && !isSame(before[name], after[name]));
  return changed.map((field) => {
    const [was, is] = [before, after].map(
      (item) => toText(field, item?.[field.name]).slice(0, 200) || "empty",
    );
    return (
      <p key={field.name}>
        {labelOf(field)}: <del>{was}</del> → <ins>{is}</ins>
      </p>
    );
  });
}
