import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useSession } from "../session/session.ts";
import { Empty } from "../ui/Loaded.tsx";
import { useAddress } from "../ui/useAddress.ts";
import { useFreshDefinitions } from "../ui/useFreshDefinitions.ts";
import { MetricDashboard, TrafficDashboard } from "./Dashboards.tsx";
import { questionOf } from "./question.ts";
import { Setup } from "./Setup.tsx";
import { Toolbar } from "./Toolbar.tsx";
import { useSubject } from "./useSubject.ts";
import "./analytics.css";

export default function Analytics(): ReactNode {
  const { site } = useSession();
  const { name, metric, traffic } = useSubject();
  const question = questionOf(useAddress(), site.timeZone);
  useFreshDefinitions();

  return (
    <main className="view analytics">
      <div>
        {metric ? (
          <MetricDashboard key={name} metric={metric} question={question} />
        ) : !name && traffic ? (
          <TrafficDashboard {...traffic} question={question} />
        ) : !name && site.role === "ADMIN" ? (
          <>
            <Toolbar question={question} isTraffic />
            <Setup isTracking={false} />
          </>
        ) : (
          <Empty
            icon={Lock}
            title="No figures for this role"
            action={name && <Link to="/analytics">See what there is</Link>}
          >
            {name
              ? `The site has no metric “${name}” that this role may read.`
              : "An admin can let members or anyone read a metric, under Definitions."}
          </Empty>
        )}
      </div>
    </main>
  );
}
