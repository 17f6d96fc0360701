import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import {
  DefineWebhookDocument,
  RemoveWebhookDocument,
  RetryWebhookDocument,
  type WebhookInput,
  WebhooksDocument,
  type WebhooksQuery,
} from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Problem } from "../ui/Loaded.tsx";
import { CopyButton } from "../ui/parts.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";
import { counted } from "../words.ts";
import { type Change, calling } from "./changes.ts";
import { Choices, Editor, Setting } from "./Editor.tsx";

export type Webhook = WebhooksQuery["webhooks"][number];

const EVENTS = { INSERTED: "is added", UPDATED: "is changed", REMOVED: "is removed" };

export function WebhookEditor({
  old,
  all,
  onApplied,
}: {
  old?: Webhook;
  all: Webhook[];
  onApplied(): void;
}): ReactNode {
  const { collections } = useSession();
  const values = {
    name: old?.name ?? "",
    url: old?.url ?? "",
    collections: old?.collections ?? [],
    on: old?.on ?? Object.keys(EVENTS),
  };
  const isFree = (name: string): true | string =>
    !!old || all.every((it) => it.name !== name) || "There is one of that name already.";

  function review(input: typeof values): [Change, string] {
    const detail = `Whole items of ${input.collections.join(", ")}, private fields included, will be sent to ${input.url}`;
    const step = {
      path: `webhooks.${input.name}`,
      kind: old ? "UPDATED" : "INSERTED",
      detail,
    } as const;
    const change = calling([step], (ask) =>
      ask(DefineWebhookDocument, { input: input as WebhookInput }),
    );
    return [change, `/definitions/webhook/${encodeURIComponent(input.name)}`];
  }

  function removal({ name, pending, failed }: Webhook): Change {
    const erases =
      pending + failed > 0
        ? `It would erase ${counted(pending + failed, "undelivered message")}.`
        : undefined;
    return calling([{ path: `webhooks.${name}`, kind: "REMOVED", erases }], (ask) =>
      ask(RemoveWebhookDocument, { name }),
    );
  }

  return (
    <Editor
      title={old?.name ?? "New webhook"}
      query={WebhooksDocument}
      values={values}
      onReview={review}
      removal={old && removal(old)}
      onApplied={onApplied}
    >
      <section className="card" aria-label="What it sends">
        <Setting
          name="name"
          label="Name"
          readOnly={!!old}
          rules={{ required: "Give it a name.", validate: isFree }}
        />
        <Setting
          name="url"
          label="Address"
          placeholder="https://"
          rules={{ required: "Give the address to send to." }}
          hint="Each change to a live item is posted here."
        />
        <Choices
          name="collections"
          legend="Collections"
          options={Object.fromEntries(collections.map(({ name, label }) => [name, label ?? name]))}
        />
        <Choices name="on" legend="When an item" options={EVENTS} />
      </section>
      {old && <Deliveries webhook={old} />}
    </Editor>
  );
}

function Deliveries({
  webhook: { name, pending, failed, dropped, lastError, secret },
}: {
  webhook: Webhook;
}): ReactNode {
  const ask = useAsk();
  const retry = useWrite(() => ask(RetryWebhookDocument, { name }));
  return (
    <section className="card" aria-label="Deliveries">
      <h3>Deliveries</h3>
      <p>
        {pending} waiting, {failed} given up, {dropped} dropped.
      </p>
      {lastError && <p className="warning">The last attempt failed: {lastError}</p>}
      <Problem error={retry.error} />
      <details>
        <summary>The secret that signs its messages</summary>
        <code>{secret}</code>
      </details>
      <div className="toolbar">
        <CopyButton text={secret} label="Copy the secret" />
        <Button
          type="button"
          disabled={retry.isPending || pending + failed === 0}
          onClick={() => retry.mutate()}
        >
          Send them now
        </Button>
      </div>
    </section>
  );
}
