import { GraphiQL, HISTORY_PLUGIN, QUERY_BUILDER_PLUGIN } from "graphiql";
import { type ReactNode, useMemo, useState } from "react";
import { Boundary } from "./Boundary.tsx";
import { EXAMPLES_PLUGIN } from "./examples/ExamplesPanel.tsx";
import { firstTabs } from "./examples/topics.ts";
import { ImportButton } from "./import/ImportButton.tsx";
import { type LateAnswer, LateAnswers } from "./operations/LateAnswers.tsx";
import { type Answer, transportFor } from "./operations/transport.ts";
import { useDropForeignAnswers } from "./operations/useAnswer.ts";
import { useSingleRuns } from "./operations/useSingleRuns.ts";
import { Results } from "./results/Results.tsx";
import { useSession } from "./session/session.ts";
import { KeepWork } from "./workspace/KeepWork.tsx";
import { guardPanel } from "./workspace/panels.tsx";
import { HISTORY_LENGTH, storageFor } from "./workspace/storage.ts";
import { useEditors } from "./workspace/useEditors.ts";
import { useFollowDefinitions } from "./workspace/useFollowDefinitions.ts";
import { useLinkedQuery } from "./workspace/useLinkedQuery.ts";
import { useShowItems } from "./workspace/useShowItems.ts";

const PLUGINS = [EXAMPLES_PLUGIN, QUERY_BUILDER_PLUGIN, HISTORY_PLUGIN];
const FIRST_PANEL = matchMedia("(width > 900px)").matches ? EXAMPLES_PLUGIN : undefined;

/** GraphiQL for the session's site. */
export function Workbench(): ReactNode {
  const session = useSession();
  const { token } = session;
  const { id, role, database } = session.site;
  const [late, setLate] = useState<LateAnswer[]>([]);
  const storage = useMemo(() => storageFor(id), [id]);
  const transport = useMemo(
    () =>
      transportFor(token, (answer) =>
        setLate((earlier) => [...earlier, { site: { id, role, database }, answer }]),
      ),
    [token, id, role, database],
  );

  return (
    <GraphiQL
      key={id}
      storage={storage}
      transport={transport}
      defaultTabs={firstTabs(session)}
      plugins={PLUGINS}
      visiblePlugin={FIRST_PANEL}
      onTogglePluginVisibility={guardPanel}
      maxHistoryLength={HISTORY_LENGTH}
      isHeadersEditorEnabled={false}
      showPersistHeadersSettings={false}
      brand={
        <Boundary name="The import">
          <Import />
        </Boundary>
      }
    >
      <GraphiQL.Footer>
        <Results />
        <LateAnswers answers={late} onDismiss={() => setLate([])} />
        <KeepWork storage={storage} />
      </GraphiQL.Footer>
      <Behaviour lateAnswer={late.at(-1)?.answer} />
    </GraphiQL>
  );
}

function Import(): ReactNode {
  return <ImportButton onShow={useShowItems()} />;
}

/** The hooks that need GraphiQL's state, which only its children can read. */
function Behaviour({ lateAnswer }: { lateAnswer: Answer | undefined }): null {
  useEditors();
  useLinkedQuery();
  useSingleRuns();
  useDropForeignAnswers();
  useFollowDefinitions(lateAnswer);
  return null;
}
