import { Button } from "@graphiql/react";
import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { SunMoon } from "lucide-react";
import { lazy, type ReactNode, Suspense, useEffect, useMemo } from "react";
import { Link, Navigate, NavLink, Route, Routes, useLocation } from "react-router";
import { Boundary } from "../Boundary.tsx";
import logo from "../logo.svg";
import { SessionBar } from "../session/SessionBar.tsx";
import { useSession } from "../session/session.ts";
import { Loading } from "../ui/Loaded.tsx";
import { Notices } from "../ui/Notices.tsx";
import { toggleTheme } from "./theme.ts";
import "./shell.css";

const Analytics = lazy(() => import("../analytics/Analytics.tsx"));
const Data = lazy(() => import("../data/Data.tsx"));
const Definitions = lazy(() => import("../definitions/Definitions.tsx"));
const Playground = lazy(() => import("../Playground.tsx"));

const VIEWS = {
  analytics: "Analytics",
  data: "Data",
  definitions: "Definitions",
  "": "Playground",
};

/** The bar, and below it the view that the address names. */
export function Shell(): ReactNode {
  const { token, site } = useSession();
  const view = useLocation().pathname.split("/")[1] ?? "";
  // biome-ignore lint/correctness/useExhaustiveDependencies: no answer outlives the token that got it
  const answers = useMemo(newCache, [token]);
  useEffect(() => {
    document.title = `Allot ${view in VIEWS && view ? view : "playground"}`;
  }, [view]);
  // The playground keeps its work when only the role or the database changes.
  const caller = `${site.id} ${site.database} ${site.role}`;

  return (
    <div className="shell">
      <header>
        <h1>
          <img src={logo} alt="" /> Allot
        </h1>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([path, name]) => (
            <NavLink key={name} to={`/${path}`} end={!path}>
              {name}
            </NavLink>
          ))}
        </nav>
        <Boundary name="The session bar">
          <SessionBar />
        </Boundary>
        <Button type="button" className="icon" aria-label="Switch the theme" onClick={toggleTheme}>
          <SunMoon />
        </Button>
      </header>
      {site.database === "SANDBOX" && view !== "" && (
        <aside className="sandbox" aria-label="Sandbox">
          This is the sandbox. Visitors see none of it until it is published.{" "}
          {site.role === "ADMIN" && <Link to="/data?fill=sandbox">Copy live’s items here…</Link>}
        </aside>
      )}
      <QueryClientProvider client={answers}>
        <Notices scope={caller}>
          <Boundary name="This view" resetKey={view}>
            <Suspense key={view} fallback={<Loading />}>
              <Routes>
                <Route index element={<Playground />} />
                <Route path="analytics" element={<Analytics key={caller} />} />
                <Route path="data/:name?" element={<Data key={caller} />} />
                <Route path="definitions/:kind?/:name?" element={<Definitions key={caller} />} />
                <Route path="*" element={<Navigate to="/" replace />} />
              </Routes>
            </Suspense>
          </Boundary>
        </Notices>
      </QueryClientProvider>
    </div>
  );
}

/** A failure is shown at once, with a way to try again. */
function newCache(): QueryClient {
  const options = { retry: false, networkMode: "always" } as const;
  const queries = { ...options, refetchOnReconnect: true };
  return new QueryClient({ defaultOptions: { queries, mutations: options } });
}
