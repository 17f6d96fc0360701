import { Button, SegmentedControl } from "@graphiql/react";
import { useQuery } from "@tanstack/react-query";
import { SearchX } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Empty, Loaded } from "../ui/Loaded.tsx";
import { Modal } from "../ui/Modal.tsx";
import { onceAnswered, useAsk } from "../ui/useAsk.ts";
import { mayDiscard } from "../ui/useUnsaved.ts";
import { get } from "./documents.ts";
import { History } from "./History.tsx";
import { ItemForm } from "./ItemForm.tsx";
import { labelOf, type Shape, titleOf } from "./shape.ts";

interface Props {
  shape: Shape;
  /** Absent for a new item. */
  id?: string;
  /** The field that gets the focus. */
  focus?: string;
  onClose(): void;
}

const TABS = ["Fields", "History"].map((value) => ({ value, label: value }));

export function ItemDialog({ shape, id, focus, onClose }: Props): ReactNode {
  const ask = useAsk();
  const [tab, setTab] = useState("Fields");
  const [hasChanges, setHasChanges] = useState(false);
  // It is read once. The form finds out about later changes when it saves.
  const answer = useQuery({
    queryKey: ["opened", shape.collection.name, id],
    queryFn: async () => (id === undefined ? { item: undefined } : ask(get(shape), { id })),
    staleTime: onceAnswered,
    gcTime: 0,
  });
  const item = answer.data?.item;
  const name = labelOf(shape.collection);
  const title = item
    ? titleOf(item, shape.collection)
    : id === undefined
      ? `New item in ${name}`
      : `An item of ${name}`;
  const cancel = (): void => {
    if (!hasChanges || mayDiscard()) onClose();
  };

  return (
    <Modal title={title} onClose={cancel}>
      {id !== undefined && shape.can("history") && (
        <div>
          <SegmentedControl ariaLabel="Part" value={tab} options={TABS} onChange={setTab} />
        </div>
      )}
      <Loaded answer={answer}>
        {({ item }) => (
          <>
            <div hidden={tab !== "Fields"}>
              {item === null ? (
                <Empty
                  icon={SearchX}
                  title="No such item"
                  action={
                    <Button type="button" onClick={onClose}>
                      Back to the list
                    </Button>
                  }
                >
                  It was removed, or this role cannot read it.
                </Empty>
              ) : (
                <ItemForm
                  shape={shape}
                  item={item}
                  focus={focus}
                  onEdited={setHasChanges}
                  onCancel={cancel}
                  onDone={onClose}
                />
              )}
            </div>
            {tab === "History" && <History shape={shape} id={id} onRestored={onClose} />}
          </>
        )}
      </Loaded>
    </Modal>
  );
}
