import { useGraphiQL } from "@graphiql/react";
import type { ReactNode } from "react";
import type { Watch } from "../operations/watch.ts";

/** Says whether changes are still arriving, and if not, why. */
export function WatchStatus({ watch: { errors, ended } }: { watch: Watch }): ReactNode {
  const isRunning = useGraphiQL((state) => state.subscription !== null) && !ended;
  const state = isRunning
    ? "Listening for changes…"
    : "The watch has stopped, and later changes are not shown. Run it again to start a new one.";

  return (
    <p className={errors ? "notice problem" : "notice"} role={errors ? "alert" : "status"}>
      {[...(errors ?? []).map(({ message }) => message), state].join(" ")}
    </p>
  );
}
