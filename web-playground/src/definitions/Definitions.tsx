import { useQuery } from "@tanstack/react-query";
import { ChartLine, Globe, type LucideIcon, Plus, SearchX, Table2, Webhook } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import { Navigate, NavLink, useParams } from "react-router";
import { DefinitionsDocument, WebhooksDocument } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Empty, Loaded } from "../ui/Loaded.tsx";
import { SideList } from "../ui/SideList.tsx";
import { onceAnswered, useAnswer, useAsk } from "../ui/useAsk.ts";
import { useFreshDefinitions } from "../ui/useFreshDefinitions.ts";
import { CollectionEditor } from "./CollectionEditor.tsx";
import type { Declared } from "./declared.ts";
import { MetricEditor } from "./MetricEditor.tsx";
import { Summary } from "./Summary.tsx";
import { TrafficEditor } from "./TrafficEditor.tsx";
import { WebhookEditor } from "./WebhookEditor.tsx";
import "./definitions.css";

export default function Definitions(): ReactNode {
  useFreshDefinitions();
  return useSession().site.role === "ADMIN" ? <ForAdmins /> : <Summary />;
}

function ForAdmins(): ReactNode {
  const { site, collections, metrics } = useSession();
  const { kind, name } = useParams();
  const isLive = site.database === "LIVE";
  const webhooks = useAnswer(
    WebhooksDocument,
    {},
    { enabled: isLive, refetchInterval: kind === "webhook" ? 5000 : undefined },
  );
  const [applied, setApplied] = useState(0);
  const onApplied = (): void => setApplied(applied + 1);
  const key = JSON.stringify([kind, name, applied]);

  return (
    <main className="view split definitions">
      <SideList label="Definitions" current={key}>
        <Group kind="collection" title="Collections" icon={Table2} things={collections} />
        <Group kind="metric" title="Metrics" icon={ChartLine} things={metrics} />
        {isLive && (
          <>
            <Group
              kind="webhook"
              title="Webhooks"
              icon={Webhook}
              things={webhooks.data?.webhooks ?? []}
            />
            <small>Site</small>
            <NavLink to="/definitions/tracking">
              <Globe /> <span>Tracking</span>
            </NavLink>
          </>
        )}
      </SideList>
      <div className="pane">
        {!kind ? (
          <Navigate to={`/definitions/collection/${collections[0]?.name ?? ""}`} replace />
        ) : kind !== "webhook" ? (
          <Opened key={key} kind={kind} name={name} onApplied={onApplied} />
        ) : isLive ? (
          <Loaded answer={webhooks}>
            {({ webhooks: all }) => {
              const old = all.find((it) => it.name === name);
              return name && !old ? (
                <Missing />
              ) : (
                <WebhookEditor key={key} old={old} all={all} onApplied={onApplied} />
              );
            }}
          </Loaded>
        ) : (
          <Missing />
        )}
      </div>
    </main>
  );
}

/** Reads the definitions once, so that the plan can tell if someone else has changed the thing since. */
function Opened({
  kind,
  name,
  onApplied,
}: {
  kind: string;
  name?: string;
  onApplied(): void;
}): ReactNode {
  const [ask, { site }] = [useAsk(), useSession()];
  const answer = useQuery({
    queryKey: ["declared", useId()],
    queryFn: async () => (await ask(DefinitionsDocument, {})).definitions as Declared,
    staleTime: onceAnswered,
    gcTime: 0,
  });
  return (
    <Loaded answer={answer}>
      {({ collections, metrics, traffic }) => {
        const [collection, metric] = [
          collections.find((it) => it.name === name),
          metrics.find((it) => it.name === name),
        ];
        if (kind === "collection" && (collection || !name))
          return <CollectionEditor old={collection} onApplied={onApplied} />;
        if (kind === "metric" && (metric || !name))
          return <MetricEditor old={metric} onApplied={onApplied} />;
        return kind === "tracking" && site.database === "LIVE" ? (
          <TrafficEditor old={traffic} onApplied={onApplied} />
        ) : (
          <Missing />
        );
      }}
    </Loaded>
  );
}

function Missing(): ReactNode {
  return (
    <Empty icon={SearchX} title="Not found">
      It was removed, or only the other database has it.
    </Empty>
  );
}

interface GroupProps {
  kind: string;
  title: string;
  icon: LucideIcon;
  things: { name: string; label?: string | null; draft?: boolean }[];
}

function Group({ kind, title, icon: Icon, things }: GroupProps): ReactNode {
  return (
    <>
      <small>{title}</small>
      {things.map(({ name, label, draft }) => (
        <NavLink key={name} to={`/definitions/${kind}/${encodeURIComponent(name)}`}>
          <Icon /> <span>{label ?? name}</span> {draft && <span className="badge">draft</span>}
        </NavLink>
      ))}
      <NavLink className="add" to={`/definitions/${kind}`} end>
        <Plus /> <span>New {kind}</span>
      </NavLink>
    </>
  );
}
