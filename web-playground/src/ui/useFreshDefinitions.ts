import { useQuery } from "@tanstack/react-query";
import { useSession } from "../session/session.ts";

/** Reads the session's definitions again when a view opens, after each write, and when the window regains focus. */
export function useFreshDefinitions(): void {
  useQuery({ queryKey: ["overview"], queryFn: useSession().reloadDefinitions });
}
