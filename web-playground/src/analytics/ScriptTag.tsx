import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { fetchDevToken, route } from "../api.ts";
import { useSession } from "../session/session.ts";
import { CopyButton } from "../ui/parts.tsx";
import { onceAnswered } from "../ui/useAsk.ts";

/** The session's own token never goes into the tag, which is public. */
export function ScriptTag(): ReactNode {
  const { site, devSites } = useSession();
  const { data } = useQuery({
    queryKey: ["visitor’s token"],
    queryFn: () => fetchDevToken({ ...site, role: "VISITOR" }),
    enabled: devSites !== undefined,
    staleTime: onceAnswered,
  });
  const tag = `<script defer src="${route("t.js")}" data-token="${data?.token ?? "VISITOR'S TOKEN"}"></script>`;
  return (
    <>
      <p>Paste this into the head of every page.</p>
      <code className="note tag">{tag}</code>
      <div className="toolbar">
        <CopyButton text={tag} label="Copy the tag" />
      </div>
      <p className="hint">
        {data
          ? "This token is good for a day. For a lasting one, run "
          : "Use a visitor’s token, never an admin’s. Your platform gives you one, or its operator runs "}
        <code>allot token --site {site.id} --role visitor --ttl 1y</code>.
      </p>
    </>
  );
}
