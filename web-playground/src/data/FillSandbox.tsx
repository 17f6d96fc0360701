import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import { FillSandboxDocument } from "../generated.ts";
import { useSession } from "../session/session.ts";
import { Problem } from "../ui/Loaded.tsx";
import { useAsk } from "../ui/useAsk.ts";
import { useWrite } from "../ui/useWrite.ts";

export function FillSandbox({ onClose }: { onClose(): void }): ReactNode {
  const [ask, { collections }] = [useAsk(), useSession()];
  const fill = useWrite(async () => {
    await ask(FillSandboxDocument, { collections: collections.map(({ name }) => name) });
    onClose();
  });
  return (
    <div className="form">
      <p>
        The sandbox gets live’s items. What was changed in the sandbox stays so, and live does not
        change.
      </p>
      <div className="buttons">
        <Problem error={fill.error} />
        <Button type="button" onClick={onClose}>
          Cancel
        </Button>
        <Button
          type="button"
          variant="primary"
          disabled={fill.isPending}
          onClick={() => fill.mutate()}
        >
          Copy
        </Button>
      </div>
    </div>
  );
}
