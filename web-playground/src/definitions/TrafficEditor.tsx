import type { ReactNode } from "react";
import { hostOf } from "../analytics/hostOf.ts";
import { ScriptTag } from "../analytics/ScriptTag.tsx";
import { trafficChange } from "./changes.ts";
import { type Declared, names } from "./declared.ts";
import { Editor, Setting } from "./Editor.tsx";

export function TrafficEditor({
  old,
  onApplied,
}: {
  old: Declared["traffic"];
  onApplied(): void;
}): ReactNode {
  return (
    <Editor
      title="Tracking"
      values={{ domains: old?.domains.join("\n") ?? "" }}
      onReview={({ domains }) => [
        trafficChange(old, names(domains).map(hostOf)),
        "/definitions/tracking",
      ]}
      onApplied={onApplied}
    >
      <section className="card" aria-label="Tracked domains">
        <Setting
          name="domains"
          label="Domains"
          lines={3}
          placeholder="example.com"
          hint="One on each line. Subdomains count too. With none, tracking is off and its figures stay."
        />
      </section>
      {old && (
        <section className="card" aria-label="Script tag">
          <ScriptTag />
        </section>
      )}
    </Editor>
  );
}
