import { useSearchParams } from "react-router";

export interface Address {
  text(name: string): string | undefined;
  /** A list of objects. An address may have been edited, so those that fail `isRight` are dropped. */
  list<T>(name: string, isRight: (entry: Partial<T>) => boolean): T[];
  /** What is undefined or an empty list leaves the address. */
  set(changes: Record<string, string | object[] | undefined>, replace?: boolean): void;
}

/** A view's state. It lives in the address, so it survives a reload and can be shared. */
export function useAddress(): Address {
  const [parameters, setParameters] = useSearchParams();
  return {
    text: (name) => parameters.get(name) ?? undefined,
    list(name, isRight) {
      try {
        return JSON.parse(parameters.get(name) ?? "[]").filter(isRight);
      } catch {
        return [];
      }
    },
    set(changes, replace) {
      const next = new URLSearchParams(parameters);
      for (const [name, value] of Object.entries(changes)) {
        if (value === undefined || (Array.isArray(value) && value.length === 0)) next.delete(name);
        else next.set(name, typeof value === "string" ? value : JSON.stringify(value));
      }
      setParameters(next, { replace });
    },
  };
}
