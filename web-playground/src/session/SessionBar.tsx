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
  const { site, devSites, token, switchTo } = useSession();
  const [problem, setProblem] = useState<string>();
  const change = (part: Partial<Site>): Promise<void> =>
    switchTo({ ...site, ...part }).then(
      () => setProblem(undefined),
      (error: Error) => setProblem(error.message),
    );

  return (
    <section className="session" aria-label="Session">
      {devSites ? (
        <Switches sites={devSites} change={change} />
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
      <Expiry token={token}>
        {devSites ? (
          <Button type="button" onClick={() => change({})}>
            Renew it
          </Button>
        ) : (
          "Paste a new one under Token."
        )}
      </Expiry>
      {problem && (
        <span className="urgent" role="alert">
          {problem}
        </span>
      )}
    </section>
  );
}

function Switches({ sites, change }: { sites: string[]; change(part: Partial<Site>): void }) {
  const { site } = useSession();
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
