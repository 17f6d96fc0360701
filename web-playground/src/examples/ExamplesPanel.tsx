import {
  type GraphiQLPlugin,
  MethodPill,
  PanelHeader,
  StarIcon,
  UnStyledButton,
  useGraphiQL,
  useGraphiQLActions,
} from "@graphiql/react";
import { useMemo } from "react";
import { useSession } from "../session/session.ts";
import type { Example } from "./example.ts";
import { topics } from "./topics.ts";
import "./examples.css";

export const EXAMPLES_PLUGIN: GraphiQLPlugin = {
  title: "Examples",
  icon: StarIcon,
  content: ExamplesPanel,
};

/** Shows an example in a tab of its own, and runs it unless it would write. */
export function useOpenExample() {
  const { addTab, changeTab, run, stop, setVisiblePlugin, updateActiveTabValues } =
    useGraphiQLActions();
  const tabs = useGraphiQL((state) => state.tabs);
  const editor = useGraphiQL((state) => state.queryEditor);

  return ({ query, operation }: Example) => {
    const index = tabs.findIndex((tab) => tab.query === query);
    stop();
    if (index >= 0) {
      changeTab(index);
    } else {
      addTab();
      editor?.setValue(query);
    }
    // The editor reports this a moment later, and the history would take that for a second run.
    updateActiveTabValues({ variables: tabs[index]?.variables ?? "" });
    if (operation !== "mutation") run();
    // On a narrow screen the panel covers the editor.
    if (matchMedia("(width <= 900px)").matches) setVisiblePlugin(null);
  };
}

function ExamplesPanel() {
  const session = useSession();
  const all = useMemo(() => topics(session), [session]);
  const open = useOpenExample();

  return (
    <div className="examples">
      <PanelHeader title="Examples" />
      {all.map(({ kind, name, examples }) => (
        <section key={`${kind} ${name}`} aria-label={`${kind} ${name}`}>
          <h3>
            {name} <small>{kind}</small>
          </h3>
          {examples.map((example) => (
            <UnStyledButton key={example.title} type="button" onClick={() => open(example)}>
              <span>{example.title}</span>
              {example.operation !== "query" && <MethodPill operation={example.operation} />}
            </UnStyledButton>
          ))}
        </section>
      ))}
    </div>
  );
}
