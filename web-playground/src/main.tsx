import "graphiql/style.css";
import "./forms.css";
import "./page.css";
import "./ui/ui.css";
import type { ReactNode } from "react";
import { createRoot } from "react-dom/client";
import { createHashRouter, RouterProvider } from "react-router";
import { Boundary } from "./Boundary.tsx";
import { SignIn } from "./session/SignIn.tsx";
import { SessionContext, useSignIn } from "./session/session.ts";
import { Shell } from "./shell/Shell.tsx";
import { followTheme } from "./shell/theme.ts";
import { Loading } from "./ui/Loaded.tsx";

function Console(): ReactNode {
  const { state, actions } = useSignIn();
  if (!state) return <Loading />;
  if (!state.session) return <SignIn problem={state.problem} onToken={actions.takeToken} />;
  return (
    <SessionContext value={{ ...state.session, ...actions }}>
      <Shell />
    </SessionContext>
  );
}

const element = (
  <Boundary name="The console">
    <Console />
  </Boundary>
);

followTheme();
createRoot(document.getElementById("root") as HTMLElement).render(
  <RouterProvider router={createHashRouter([{ path: "*", element }])} />,
);
