import "graphiql/setup-workers/vite";
import "graphiql/style.css";
import "./forms.css";
import "./page.css";
import { createRoot } from "react-dom/client";
import { Boundary } from "./Boundary.tsx";
import { ViewsProvider } from "./results/views.tsx";
import { SignIn } from "./session/SignIn.tsx";
import { SessionContext, useSignIn } from "./session/session.ts";
import { Workbench } from "./Workbench.tsx";

function Playground() {
  const { state, actions } = useSignIn();
  if (!state) return null;
  if (!state.session) return <SignIn problem={state.problem} onToken={actions.takeToken} />;
  return (
    <SessionContext value={{ ...state.session, ...actions }}>
      <ViewsProvider>
        <Workbench />
      </ViewsProvider>
    </SessionContext>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(
  <Boundary name="The playground">
    <Playground />
  </Boundary>,
);
