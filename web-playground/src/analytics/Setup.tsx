import { Button, Input } from "@graphiql/react";
import { type ReactNode, useState } from "react";
import { TrackDocument } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Labelled } from "../ui/Labelled.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";
import { hostOf } from "./hostOf.ts";
import { ScriptTag } from "./ScriptTag.tsx";

/** What an admin sees until the site's first page view. */
export function Setup({ isTracking }: { isTracking: boolean }): ReactNode {
  const [ask, { site }] = [useAsk(), useSession()];
  const [text, setText] = useState("");
  const track = useWrite(() =>
    ask(TrackDocument, {
      domains: text
        .split(/[\s,]+/)
        .filter(Boolean)
        .map(hostOf),
    }),
  );

  return (
    <section className="card setup" aria-label="Set up tracking">
      <h3>{isTracking ? "Waiting for the first page view" : "See who visits your site"}</h3>
      {!isTracking && site.database !== "LIVE" && (
        <p className="note">Tracking is turned on with a live token.</p>
      )}
      {!isTracking && site.database === "LIVE" && (
        <form
          className="form"
          onSubmit={(event) => {
            event.preventDefault();
            track.mutate();
          }}
        >
          <Labelled
            label="Your site’s address"
            hint="Visits are counted without cookies. Subdomains count too."
            error={track.error?.message}
          >
            {(ties) => (
              <div className="inline">
                <Input
                  {...ties}
                  required
                  placeholder="example.com"
                  value={text}
                  onChange={({ target }) => setText(target.value)}
                />
                <Button type="submit" variant="primary" disabled={track.isPending}>
                  Start tracking
                </Button>
              </div>
            )}
          </Labelled>
        </form>
      )}
      <ScriptTag />
    </section>
  );
}
