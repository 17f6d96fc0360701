import { Button } from "@graphiql/react";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { answerOf, route, Unreachable } from "../api.ts";
import { useSession } from "../session/session.ts";
import { Problem } from "../ui/Loaded.tsx";
import { Modal } from "../ui/Modal.tsx";

export function Export({
  collection,
  onClose,
}: {
  collection: string;
  onClose(): void;
}): ReactNode {
  const { token } = useSession();
  const download = useMutation({
    async mutationFn(format: string) {
      const broken = (): never => {
        throw new Unreachable();
      };
      const url = route(`collections/${collection}/export?format=${format}`);
      const response = await fetch(url, { headers: { authorization: `Bearer ${token}` } }).catch(
        broken,
      );
      if (!response.ok) answerOf(response.status, await response.text());
      const href = URL.createObjectURL(await response.blob().catch(broken));
      Object.assign(document.createElement("a"), {
        href,
        download: `${collection}.${format}`,
      }).click();
      URL.revokeObjectURL(href);
    },
    onSuccess: onClose,
  });

  return (
    <Modal title={`Export ${collection}`} onClose={onClose}>
      <div className="form">
        <p>
          The file has every item, whatever is filtered. You can edit it, and import it again. That
          puts back all of its values, so first delete the rows and columns that you did not change.
        </p>
        {download.isPending && <p role="status">Downloading…</p>}
        <div className="buttons">
          <Problem error={download.error} />
          <Button
            type="button"
            disabled={download.isPending}
            onClick={() => download.mutate("jsonl")}
          >
            JSON Lines
          </Button>
          <Button
            type="button"
            variant="primary"
            disabled={download.isPending}
            onClick={() => download.mutate("csv")}
          >
            CSV, for a spreadsheet
          </Button>
        </div>
      </div>
    </Modal>
  );
}
