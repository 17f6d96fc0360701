import { type ReactNode, useEffect, useState } from "react";

const UNITS = [
  ["year", 365 * 86_400],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

/** The server has accepted the token, so it is a JWT and has an `exp`. */
function expiryOf(token: string): Date {
  const payload = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
  return new Date(JSON.parse(atob(payload)).exp * 1000);
}

function describe(seconds: number): string {
  const found = UNITS.find(([, length]) => seconds >= length);
  if (!found) return "expires now";
  const [unit, length] = found;
  return `expires ${new Intl.RelativeTimeFormat("en").format(Math.round(seconds / length), unit)}`;
}

/** The children say what to do once the token has expired. */
export function Expiry({ token, children }: { token: string; children: ReactNode }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now), 1000);
    return () => clearInterval(timer);
  }, []);

  const expiry = expiryOf(token);
  const seconds = (expiry.getTime() - now) / 1000;
  if (seconds <= 0) {
    return (
      <span className="urgent" role="alert">
        The token has expired. {children}
      </span>
    );
  }
  return (
    <span className={seconds < 60 ? "expiry urgent" : "expiry"} title={expiry.toLocaleString()}>
      {describe(seconds)}
    </span>
  );
}
