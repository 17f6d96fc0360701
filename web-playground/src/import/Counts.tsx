import type { ReactNode } from "react";
import { counted } from "../words.ts";
import type { Report } from "./upload.ts";

/** What an import did, or with `planned` what it will do. */
export function Counts({ report, planned }: { report: Report; planned?: boolean }): ReactNode {
  const { collection, created, added, changed, unchanged, match } = report;
  const [add, change, leave] = planned
    ? ["Will add", "change", "leave"]
    : ["Added", "changed", "left"];
  return (
    <>
      {add} {counted(added, "item")} to {created && "the new collection "}
      <code>{collection}</code>
      {!created &&
        `, ${change} ${changed.toLocaleString("en")} and ${leave} ${unchanged.toLocaleString("en")} unchanged`}
      .{planned && created && " Only admins can read it at first."}
      {planned &&
        changed > 0 &&
        " The file’s values replace even those that were edited after it was made."}
      {planned && !created && match !== null && ` Rows find their items by “${match}”.`}
    </>
  );
}
