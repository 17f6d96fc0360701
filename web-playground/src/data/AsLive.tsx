import { Button } from "@graphiql/react";
import type { ReactNode } from "react";
import { useSession } from "../session/session.ts";
import { TokenForm } from "../session/TokenForm.tsx";
import { Modal } from "../ui/Modal.tsx";
import { useAddress } from "../ui/useAddress.ts";

interface Props {
  title: string;
  /** The parameter of the address that keeps the dialog open. */
  parameter: string;
  /** `leave` closes the dialog and returns to the database that it was opened in. `stay` remains in live. */
  children(leave: () => void, stay: () => void): ReactNode;
}

/** A dialog that copies between the databases, which only a live admin may do. */
export function AsLive({ title, parameter, children }: Props): ReactNode {
  const [{ site, devSites, switchTo, takeToken }, address] = [useSession(), useAddress()];
  const stay = (): void => address.set({ [parameter]: undefined, back: undefined }, true);
  function leave(): void {
    if (devSites && address.text("back")) switchTo({ ...site, database: "SANDBOX" });
    stay();
  }
  function goLive(): void {
    address.set({ back: "sandbox" }, true);
    switchTo({ ...site, database: "LIVE" });
  }

  return (
    <Modal title={title} onClose={leave}>
      {site.database === "LIVE" ? (
        children(leave, stay)
      ) : (
        <>
          <p>This works on the live site too, so it needs a live admin’s token.</p>
          {devSites ? (
            <Button type="button" variant="primary" onClick={goLive}>
              Go on as live
            </Button>
          ) : (
            <TokenForm onToken={takeToken} />
          )}
        </>
      )}
    </Modal>
  );
}
