import { useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useEffect, useEffectEvent } from "react";
import type { Metric } from "../api.ts";
import {
  AnyMetricDocument,
  HasViewsDocument,
  TrafficDocument,
  VisitorsNowDocument,
} from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Loaded } from "../ui/Loaded.tsx";
import { PlaygroundLink } from "../ui/parts.tsx";
import { useAnswer } from "../ui/useAsk.ts";
import { counted } from "../words.ts";
import { Funnel } from "./Funnel.tsx";
import { measuresOf, measuresOfTraffic } from "./measures.ts";
import type { Question } from "./question.ts";
import { Retention } from "./Retention.tsx";
import { Setup } from "./Setup.tsx";
import { Toolbar } from "./Toolbar.tsx";
import { type Listing, Top } from "./Top.tsx";
import { Trend } from "./Trend.tsx";

/** A metric may have fifty segments, and each card is a query. */
const MOST_CARDS = 6;

export function TrafficDashboard({
  pageviews,
  visits,
  question,
}: {
  pageviews: Metric;
  visits: Metric;
  question: Question;
}): ReactNode {
  const { from, to, filter, by, soFar, interval } = question;
  const variables = { from, to, filter, by, soFar, interval, byDays: interval !== "HOUR" };
  const answer = useAnswer(TrafficDocument, variables, { keepsLast: true });
  const now = useAnswer(VisitorsNowDocument, {}, { refetchInterval: 5000 }).data?.visitorsNow;
  const isQuiet = filter.length === 0 && answer.data?.pageviews?.total.count === 0;
  const ever = useAnswer(HasViewsDocument, {}, { enabled: isQuiet }).data?.metric?.total.count;
  const [isAdmin, answers] = [useSession().site.role === "ADMIN", useQueryClient()];
  // An empty dashboard comes to life with its first visitor.
  const refresh = useEffectEvent(() => isQuiet && answers.invalidateQueries());
  useEffect(() => void (now && refresh()), [now]);

  const ofVisits = (title: string, segment: string): Listing => ({
    title,
    metric: visits,
    segment,
    columns: ["Visits", "Visitors"],
  });
  const cards: Listing[][] = [
    [
      { title: "Pages", metric: pageviews, segment: "page", columns: ["Views", "Visitors"] },
      ofVisits("Entry pages", "page"),
    ],
    [ofVisits("Sources", "source"), ofVisits("Campaigns", "campaign")],
    [ofVisits("Countries", "country")],
    [ofVisits("Devices", "device"), ofVisits("Browsers", "browser"), ofVisits("Systems", "os")],
  ];

  return (
    <>
      <Toolbar question={question} isTraffic>
        <span className="now spread">
          {typeof now === "number" && `${counted(now, "visitor")} now`}
        </span>
        <PlaygroundLink query={TrafficDocument} variables={variables} />
      </Toolbar>
      {isQuiet && ever === 0 && isAdmin ? (
        <Setup isTracking />
      ) : (
        <>
          <section
            className="card trend"
            aria-label="Overview"
            aria-busy={answer.isPlaceholderData}
          >
            <Loaded answer={answer}>
              {({ pageviews, visits }) =>
                pageviews &&
                visits && (
                  <Trend
                    measures={measuresOfTraffic(pageviews, visits)}
                    metrics={[pageviews, visits]}
                  />
                )
              }
            </Loaded>
            {question.filters.some(({ segment }) => segment === "page") && (
              <p className="hint">
                Visits, their bounce rate, their duration and where they came from are of those that
                began on this page.
              </p>
            )}
          </section>
          {!answer.error && <Cards cards={cards} metric={pageviews} question={question} />}
        </>
      )}
    </>
  );
}

export function MetricDashboard({
  metric,
  question,
}: {
  metric: Metric;
  question: Question;
}): ReactNode {
  const { from, to, filter, by, soFar, interval } = question;
  const variables = { name: metric.name, from, to, filter, by, soFar, interval };
  const answer = useAnswer(AnyMetricDocument, variables, { keepsLast: true });
  const listings = metric.segments.map(
    (segment): Listing => ({
      title: `By ${segment}`,
      metric,
      segment,
      columns: ["Events", "Users"],
    }),
  );
  const cards = listings
    .slice(0, MOST_CARDS)
    .map((_, card) => listings.filter((_, at) => at % MOST_CARDS === card));

  return (
    <>
      <Toolbar question={question} isTraffic={metric.traffic}>
        <span className="spread" />
        <PlaygroundLink query={AnyMetricDocument} variables={variables} />
      </Toolbar>
      <section className="card trend" aria-label="Overview" aria-busy={answer.isPlaceholderData}>
        <Loaded answer={answer}>
          {({ metric }) => metric && <Trend measures={measuresOf(metric)} metrics={[metric]} />}
        </Loaded>
      </section>
      {!answer.error && <Cards cards={cards} metric={metric} question={question} />}
    </>
  );
}

function Cards({
  cards,
  metric,
  question,
}: {
  cards: Listing[][];
  metric: Metric;
  question: Question;
}): ReactNode {
  return (
    <div className="cards">
      {cards.map((listings) => (
        <Top key={listings[0]?.title} listings={listings} question={question} />
      ))}
      <Funnel question={question} />
      <Retention metric={metric} question={question} />
    </div>
  );
}
