export type Format = (figure: number) => string;

const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const COUNTRIES = new Intl.DisplayNames("en", { type: "region" });

export const number: Format = (figure) => EXACT.format(figure);
/** An event's value is mostly money, so a fraction has two places. */
export const amount: Format = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  trailingZeroDisplay: "stripIfInteger",
}).format;
export const short: Format = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumFractionDigits: 1,
}).format;
export const percent: Format = (share) => `${Math.round(100 * share)}%`;

export const duration: Format = (exact) => {
  const seconds = Math.round(exact);
  return seconds < 60
    ? `${seconds}s`
    : `${Math.floor(seconds / 60)}m ${String(seconds % 60).padStart(2, "0")}s`;
};

/** A segment's value as people would say it. */
export function valueName(segment: string, value: string | undefined, isTraffic: boolean): string {
  if (value === undefined) return isTraffic && segment === "source" ? "Direct" : "(none)";
  if (segment === "country" && /^[A-Z]{2}$/.test(value)) return COUNTRIES.of(value) ?? value;
  if (isTraffic && segment === "device") return value.charAt(0).toUpperCase() + value.slice(1);
  try {
    return (isTraffic && segment === "page" ? decodeURI(value) : value) || "(empty)";
  } catch {
    return value;
  }
}

/** A bucket's `label` tells its interval. */
export function periodName(start: string, label: string, timeZone: string): string {
  const name = (parts: Intl.DateTimeFormatOptions): string =>
    new Date(start).toLocaleString("en-GB", { ...parts, timeZone });
  if (label.includes("T")) return name({ hour: "2-digit", minute: "2-digit" });
  return name(
    /^\d+-\d+$/.test(label)
      ? { month: "short", year: "numeric" }
      : { day: "numeric", month: "short" },
  );
}
