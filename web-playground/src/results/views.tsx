import { createContext, type ReactNode, use, useState } from "react";

export type View = "JSON" | "Table" | "Chart";
type Views = Record<"list" | "chart" | "changes", View>;

const ViewsContext = createContext<[Views, (changes: Partial<Views>) => void] | null>(null);

/** Keeps a view for each sort of answer, so that choosing a table for lists hides no chart. */
export function ViewsProvider({ children }: { children: ReactNode }) {
  const [views, setViews] = useState<Views>({ list: "JSON", chart: "Chart", changes: "Table" });
  const choose = (changes: Partial<Views>) => setViews({ ...views, ...changes });
  return <ViewsContext value={[views, choose]}>{children}</ViewsContext>;
}

export function useViews() {
  const views = use(ViewsContext);
  if (!views) throw new Error("useViews needs a ViewsProvider");
  return views;
}
