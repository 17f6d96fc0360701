import { useGraphiQL, useGraphiQLActions } from "@graphiql/react";
import { createTransport } from "@graphiql/toolkit";
import { GraphiQL, HISTORY_PLUGIN, QUERY_BUILDER_PLUGIN } from "graphiql";
import { createClient } from "graphql-ws";
import { useEffect, useEffectEvent, useMemo, useState } from "react";
import { route } from "./api.ts";
import { Editors } from "./Editors.tsx";
import { EXAMPLES_PLUGIN } from "./examples/ExamplesPanel.tsx";
import { firstTabs } from "./examples/topics.ts";
import { ImportButton } from "./import/ImportButton.tsx";
import logo from "./logo.svg";
import { Results } from "./results/Results.tsx";
import { SessionBar } from "./session/SessionBar.tsx";
import { useSession } from "./session/session.ts";

const PLUGINS = [EXAMPLES_PLUGIN, QUERY_BUILDER_PLUGIN, HISTORY_PLUGIN];

/** The panes' widths until they are dragged, which GraphiQL takes from storage alone. */
const WIDTHS: Record<string, string> = {
  "graphiql:docExplorerFlex": "0.27",
  "graphiql:editorFlex": "0.82",
};

/** GraphiQL for one site. */
export function Workbench() {
  const session = useSession();
  const transport = useTransport(session.token);
  const [start] = useState(() => ({
    storage: storageFor(session.site.id),
    defaultTabs: firstTabs(session),
    visiblePlugin: matchMedia("(width > 900px)").matches ? EXAMPLES_PLUGIN : undefined,
  }));

  return (
    <GraphiQL
      {...start}
      transport={transport}
      plugins={PLUGINS}
      isHeadersEditorEnabled={false}
      showPersistHeadersSettings={false}
      brand={
        <>
          <h1>
            <img src={logo} alt="" /> Allot
          </h1>
          <SessionBar />
          <ImportButton />
        </>
      }
    >
      <GraphiQL.Footer>
        <Results />
      </GraphiQL.Footer>
      <Editors />
      <FollowDefinitions />
    </GraphiQL>
  );
}

function useTransport(token: string) {
  const { transport, socket } = useMemo(() => {
    const authorization = `Bearer ${token}`;
    const url = route("graphql").href;
    const socket = createClient({
      url: url.replace(/^http/, "ws"),
      connectionParams: { authorization },
    });
    const transport = createTransport({
      url,
      headers: { authorization },
      supportedMethods: ["POST"],
      enableIncrementalDelivery: false,
      subscriptionClient: socket,
    });
    return { transport, socket };
  }, [token]);
  useEffect(() => () => void socket.dispose(), [socket]);
  return transport;
}

/** Tabs and history mean nothing in another site, so each site keeps its own. */
function storageFor(site: string) {
  const prefix = `allot:${site}:`;
  const keys = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix));
  return {
    getItem: (key: string) => localStorage.getItem(prefix + key) ?? WIDTHS[key] ?? null,
    setItem: (key: string, value: string) => localStorage.setItem(prefix + key, value),
    removeItem: (key: string) => localStorage.removeItem(prefix + key),
    clear() {
      for (const key of keys()) localStorage.removeItem(key);
    },
    get length() {
      return keys().length;
    },
  };
}

/** Keeps completion, docs and examples in step with the site's definitions. */
function FollowDefinitions() {
  const { collections, reloadDefinitions } = useSession();
  const { introspect } = useGraphiQLActions();
  const mutationAnswer = useGraphiQL((state) =>
    state.executingOperation?.operation === "mutation" ? state.lastResponse : null,
  );
  // On failure the old definitions stay, and the next operation shows the cause.
  const reload = useEffectEvent(() => reloadDefinitions().catch(() => undefined));

  useEffect(() => {
    if (mutationAnswer) reload();
  }, [mutationAnswer]);

  // Coming back from a terminal is when `allot import` has just run.
  useEffect(() => {
    const onFocus = () => reload();
    addEventListener("focus", onFocus);
    return () => removeEventListener("focus", onFocus);
  }, []);

  const definitions = JSON.stringify(collections);
  const [introspected, setIntrospected] = useState(definitions);
  useEffect(() => {
    if (definitions === introspected) return;
    setIntrospected(definitions);
    introspect();
  }, [definitions, introspected, introspect]);

  return null;
}
