import { createContext, use, useEffect, useMemo, useRef, useState } from "react";
import {
  fetchDevToken,
  fetchOverview,
  isDevServer,
  type Overview,
  type Site,
  Unreachable,
} from "../api.ts";

export interface Session extends Overview {
  token: string;
  /** The sites on offer under `allot dev`; absent under `allot serve`. */
  devSites?: string[];
}

export interface SessionActions {
  /** Rejects, and changes nothing, if the server refuses the token. */
  takeToken(token: string): Promise<void>;
  switchTo(site: Site): Promise<void>;
  reloadDefinitions(): Promise<Overview>;
  signOut(): void;
}

export const SessionContext = createContext<(Session & SessionActions) | undefined>(undefined);

export function useSession() {
  const session = use(SessionContext);
  if (!session) throw new Error("useSession needs a SessionContext");
  return session;
}

// Session storage ends with the tab, and lets two tabs act in two roles.
const TOKEN = "allot:token";
const DEV_SITE = "allot:dev-site";

async function openAsDeveloper(site: Partial<Site>): Promise<Session> {
  const { token, sites } = await fetchDevToken(site);
  return { ...(await fetchOverview(token)), token, devSites: sites };
}

async function openWithToken(token: string): Promise<Session> {
  // The browser would refuse to put such a character in a header, in words of its own.
  const [stray] = token.match(/[^\w.=-]/u) ?? [];
  if (stray) {
    throw new Error(`No token has “${stray}” in it. If it was cut short, copy the whole token.`);
  }
  const devSites = (await isDevServer()) ? (await fetchDevToken({})).sites : undefined;
  return { ...(await fetchOverview(token)), token, devSites };
}

async function resume(): Promise<Session | undefined> {
  const token = sessionStorage.getItem(TOKEN);
  if (token) return openWithToken(token);
  if (!(await isDevServer())) return undefined;
  return openAsDeveloper(JSON.parse(sessionStorage.getItem(DEV_SITE) ?? "{}"));
}

/** Who the page acts as. `state` is absent until that is known. */
export function useSignIn() {
  const [state, setState] = useState<{ session?: Session; problem?: string }>();
  const latestSwitch = useRef(0);
  const token = state?.session?.token ?? "";

  useEffect(() => {
    resume().then(
      (session) => setState({ session }),
      (error: Error) => {
        if (!(error instanceof Unreachable)) sessionStorage.clear();
        setState({ problem: error.message });
      },
    );
  }, []);

  const actions = useMemo<SessionActions>(
    () => ({
      async takeToken(token) {
        setState({ session: await openWithToken(token) });
        sessionStorage.setItem(TOKEN, token);
      },
      async switchTo(site) {
        const turn = ++latestSwitch.current;
        const session = await openAsDeveloper(site);
        if (turn !== latestSwitch.current) return;
        sessionStorage.removeItem(TOKEN);
        sessionStorage.setItem(DEV_SITE, JSON.stringify(site));
        setState({ session });
      },
      async reloadDefinitions() {
        const overview = await fetchOverview(token);
        setState((now) =>
          now?.session?.token === token ? { session: { ...now.session, ...overview } } : now,
        );
        return overview;
      },
      signOut() {
        sessionStorage.clear();
        setState({});
      },
    }),
    [token],
  );

  return { state, actions };
}
