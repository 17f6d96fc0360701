import { Input } from "@graphiql/react";
import { useCombobox } from "downshift";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { useDebounce } from "use-debounce";
import { useSession } from "../session/session.ts";
import type { Ties } from "../ui/Labelled.tsx";
import { useAnswer } from "../ui/useAsk.ts";
import { referenceTo } from "./shape.ts";
import type { Reference } from "./values.ts";

interface Props {
  /** The collection's name. */
  to: string;
  chosen: Reference | undefined;
  onChoose(reference: Reference | undefined): void;
  ties: Partial<Ties> & { "aria-label"?: string };
}

type Found = { exact?: Reference | null; found: { nodes: Reference[] } };

const nameOf = (reference: Reference | null | undefined): string =>
  reference?.title || reference?._id || "";

/** Finds an item by its words or its id. */
export function ReferencePicker({ to, chosen, onChoose, ties }: Props): ReactNode {
  const selection = referenceTo(useSession().collections.find(({ name }) => name === to));
  const typed = chosen?._id === "" ? nameOf(chosen) : undefined;
  const [search] = useDebounce(typed?.trim() || undefined, 200);
  const [isOpen, setOpen] = useState(false);
  const find = `query Find($search: String, $id: ID!, $byId: Boolean!) {
      exact: ${to}_get(id: $id) @include(if: $byId) ${selection}
      found: ${to}_list(search: $search, first: 20) { nodes ${selection} }
    }`;
  const variables = { search, id: search ?? "", byId: search !== undefined };
  const { data, error, isFetching } = useAnswer<Found, object>(find, variables, {
    enabled: isOpen || typed !== undefined,
    keepsLast: true,
  });
  const others = data?.found.nodes.filter(({ _id }) => _id !== data.exact?._id) ?? [];
  const items = data?.exact ? [data.exact, ...others] : others;

  const box = useCombobox({
    items,
    selectedItem: chosen?._id ? chosen : null,
    inputValue: nameOf(chosen),
    inputId: ties.id,
    itemToString: nameOf,
    itemToKey: (item) => item?._id,
    onSelectedItemChange: ({ selectedItem }) => onChoose(selectedItem ?? undefined),
    onIsOpenChange: ({ isOpen }) => setOpen(isOpen),
    // Escape closes the list, and clears nothing.
    stateReducer: (state, { type, changes }) =>
      type === useCombobox.stateChangeTypes.InputKeyDownEscape
        ? { ...state, isOpen: false }
        : changes,
  });
  const onChange = ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }): void =>
    onChoose(value === "" ? undefined : { _id: "", title: value });

  // A name that was typed in full needs no click.
  const [named, namesake] = items.filter(
    (it) => nameOf(it).toLowerCase() === typed?.trim().toLowerCase(),
  );
  useEffect(() => {
    if (named && !namesake && !isOpen) onChoose(named);
  }, [named, namesake, isOpen, onChoose]);
  const choices = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isOpen && data) choices.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen, data]);

  return (
    <div className="picker">
      <Input
        {...box.getInputProps({ ...ties, onChange, "aria-labelledby": undefined })}
        placeholder={`Search ${to}…`}
      />
      <div ref={choices} className="choices" hidden={!isOpen}>
        <ul {...box.getMenuProps({ "aria-label": `Items of ${to}`, "aria-labelledby": undefined })}>
          {items.map((item, index) => (
            <li
              key={item._id}
              {...box.getItemProps({ item, index })}
              data-current={box.highlightedIndex === index}
            >
              <span>{nameOf(item)}</span> {item.title && <small>{item._id}</small>}
            </li>
          ))}
        </ul>
        {items.length === 0 && (
          <p className="hint">
            {error?.message ?? (isFetching ? "Searching…" : "Nothing matches.")}
          </p>
        )}
      </div>
    </div>
  );
}
