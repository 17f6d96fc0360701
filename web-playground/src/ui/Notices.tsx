import { Button } from "@graphiql/react";
import { X } from "lucide-react";
import { createContext, type ReactNode, use, useState } from "react";

export interface Notice {
  text: string;
  /** Takes back what the notice reports, and says how that went. */
  undo?(): Promise<string>;
}

const NotifyContext = createContext<(notice: Notice) => void>(() => undefined);

export const useNotify = (): ((notice: Notice) => void) => use(NotifyContext);

/** The latest notice stays until it is closed, or the `scope` changes, so that there is time to undo. */
export function Notices({ scope, children }: { scope: string; children: ReactNode }): ReactNode {
  const [latest, setLatest] = useState<Notice & { scope: string }>();
  const notify = (notice: Notice): void => setLatest({ ...notice, scope });
  const notice = latest?.scope === scope ? latest : undefined;

  async function undo(): Promise<void> {
    notify({ text: "Undoing…" });
    notify({ text: (await notice?.undo?.().catch((error: Error) => error.message)) ?? "" });
  }

  return (
    <NotifyContext value={notify}>
      {children}
      <aside aria-label="Notices" aria-live="polite">
        {notice && (
          <div className="toast">
            <span>{notice.text}</span>
            {notice.undo && (
              <Button type="button" onClick={undo}>
                Undo
              </Button>
            )}
            <button
              type="button"
              className="bare"
              aria-label="Close the notice"
              onClick={() => setLatest(undefined)}
            >
              <X />
            </button>
          </div>
        )}
      </aside>
    </NotifyContext>
  );
}
