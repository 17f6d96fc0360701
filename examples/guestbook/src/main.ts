import type { CombinedError } from "@urql/core";
import { client, socket } from "./client.ts";
import {
  EntryChangesDocument,
  type EntryFragment,
  LatestEntriesDocument,
  SignDocument,
  ViewsDocument,
} from "./generated.ts";

const form = document.querySelector("form") as HTMLFormElement;
const list = document.querySelector("ol") as HTMLOListElement;
const problem = document.querySelector("[role=alert]") as HTMLElement;
const footer = document.querySelector("footer") as HTMLElement;

let entries = new Map<string, EntryFragment>();

const element = (tag: string, textContent: string): HTMLElement =>
  Object.assign(document.createElement(tag), { textContent });

function render(): void {
  const newest = [...entries.values()].sort((a, b) => b._createdDate.localeCompare(a._createdDate));
  list.replaceChildren(
    ...newest.map(({ name, message, _createdDate }) => {
      const row = document.createElement("li");
      const time = new Date(_createdDate).toLocaleString();
      row.append(element("b", name), element("time", time), element("p", message));
      return row;
    }),
  );
}

function apply(id: string, entry: EntryFragment | null): void {
  if (entry) entries.set(id, entry);
  else entries.delete(id);
  render();
}

function report(error: CombinedError | undefined): void {
  problem.textContent = error?.graphQLErrors[0]?.message ?? error?.message ?? "";
}

async function load(): Promise<void> {
  const { data, error } = await client.query(LatestEntriesDocument, {});
  report(error);
  if (!data?.entries_list) return;
  entries = new Map(data.entries_list.nodes.map((entry) => [entry._id, entry]));
  render();
}

async function sign(event: SubmitEvent): Promise<void> {
  event.preventDefault();
  const fields = new FormData(form);
  const entry = { name: String(fields.get("name")), message: String(fields.get("message")) };
  const { data, error } = await client.mutation(SignDocument, { entry });
  report(error);
  if (!data?.entries_insert) return;
  apply(data.entries_insert._id, data.entries_insert);
  form.reset();
}

async function showViews(): Promise<void> {
  const total = (await client.query(ViewsDocument, {})).data?.metric?.total;
  if (total) footer.textContent = `Last 30 days · views: ${total.count} · readers: ${total.users}`;
}

// A subscription does not replay what it missed, so each new connection starts from a fresh list.
socket.on("connected", load);
client.subscription(EntryChangesDocument, {}).subscribe(({ data, error }) => {
  if (data) apply(data.entries_changes.itemId, data.entries_changes.item);
  else report(error);
});
form.addEventListener("submit", sign);
showViews();
