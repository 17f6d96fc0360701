import "graphiql/setup-workers/vite";
import type { ReactNode } from "react";
import { ViewsProvider } from "./results/views.tsx";
import { Workbench } from "./Workbench.tsx";

export default function Playground(): ReactNode {
  return (
    <main>
      <ViewsProvider>
        <Workbench />
      </ViewsProvider>
    </main>
  );
}
