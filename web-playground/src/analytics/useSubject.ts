import type { Metric } from "../api.ts";
import { useSession } from "../session/session.ts";
import { useAddress } from "../ui/useAddress.ts";

export interface Subject {
  /** From names to what they are called. The site's traffic has the empty name. */
  choices: Record<string, string>;
  name: string;
  /** Absent for the traffic, and for a name that this role has no metric of. */
  metric?: Metric;
  traffic?: { pageviews: Metric; visits: Metric };
}

/** What the dashboard is about: the metric that the address names, or else the first thing that has figures. */
export function useSubject(): Subject {
  const { site, metrics } = useSession();
  const [pageviews, visits] = ["pageviews", "visits"].map((name) =>
    metrics.find((it) => it.traffic && it.name === name),
  );
  const traffic = pageviews && visits && { pageviews, visits };
  const others = metrics.filter((it) => !(traffic && it.traffic));
  const offersTraffic = traffic || site.role === "ADMIN";
  const name = useAddress().text("metric") ?? (offersTraffic ? "" : (others[0]?.name ?? ""));
  const choices = {
    ...(offersTraffic && { "": "Traffic" }),
    ...Object.fromEntries(others.map(({ name }) => [name, name])),
  };
  return { choices, name, metric: metrics.find((it) => it.name === name), traffic };
}
