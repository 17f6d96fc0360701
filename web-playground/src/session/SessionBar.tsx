import { Button, Dialog, SegmentedControl, Select } from "@graphiql/react";
import { useRef, useState } from "react";
import type { Database, Role, Site } from "../api.ts";
import { Expiry } from "./Expiry.tsx";
import { useSession } from "./session.ts";
import { TokenForm } from "./TokenForm.tsx";

const options = <T extends string>(...values: T[]) =>
  values.map((value) => ({ value, label: value.toLowerCase() }));

/** Shows whom the token names. Under `allot dev` each part is also a switch. */
export function SessionBar() {
  const { site, devSites, token } = useSession();
  return (
    <section className="session" aria-label="Session">
      {devSites ? (
        <Switches sites={devSites} />
      ) : (
        <dl>
          <dt>Site</dt>
          <dd>{site.id}</dd>
          <dt>Database</dt>
          <dd>{site.database.toLowerCase()}</dd>
          <dt>Role</dt>
          <dd>{site.role.toLowerCase()}</dd>
        </dl>
      )}
      <TokenButton />
      <Expiry token={token} />
    </section>
  );
}

function Switches({ sites }: { sites: string[] }) {
  const { site, switchTo } = useSession();
  const [problem, setProblem] = useState<string>();
  const change = (part: Partial<Site>) =>
    switchTo({ ...site, ...part }).then(
      () => setProblem(undefined),
      (error: Error) => setProblem(error.message),
    );

  return (
    <>
      <Select
        compact
        aria-label="Site"
        value={site.id}
        onChange={(event) => change({ id: event.target.value })}
      >
        {[...new Set([...sites, site.id])].map((id) => (
          <option key={id}>{id}</option>
        ))}
      </Select>
      <SegmentedControl
        ariaLabel="Database"
        value={site.database}
        options={options<Database>("LIVE", "SANDBOX")}
        onChange={(database) => change({ database })}
      />
      <SegmentedControl
        ariaLabel="Role"
        value={site.role}
        options={options<Role>("VISITOR", "MEMBER", "ADMIN")}
        onChange={(role) => change({ role })}
      />
      {problem && (
        <span className="urgent" role="alert">
          {problem}
        </span>
      )}
    </>
  );
}

function TokenButton() {
  const { token, devSites, takeToken, signOut } = useSession();
  const [open, setOpen] = useState(false);
  const [copied, setCopied] = useState<string>();
  const button = useRef<HTMLButtonElement>(null);
  const copy = () => navigator.clipboard.writeText(token).then(() => setCopied(token));

  return (
    <>
      <Button type="button" ref={button} onClick={() => setOpen(true)}>
        Token
      </Button>
      <Dialog open={open} onOpenChange={setOpen} restoreFocusRef={button}>
        <Dialog.Header>Use another token</Dialog.Header>
        <Dialog.Body>
          <TokenForm onToken={(token) => takeToken(token).then(() => setOpen(false))}>
            {!devSites && (
              <Button type="button" onClick={signOut}>
                Sign out
              </Button>
            )}
            {isSecureContext && (
              <Button type="button" onClick={copy}>
                {copied === token ? "Copied" : "Copy the current token"}
              </Button>
            )}
          </TokenForm>
        </Dialog.Body>
      </Dialog>
    </>
  );
}
