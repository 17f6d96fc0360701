// The script at /t.js. It stores nothing in the browser.

export type Details = {
  value?: number | string;
  segments?: Record<string, string | number | boolean | null | undefined>;
};

declare global {
  interface Window {
    /** `record` resolves to whether the server took the event. */
    allot?: { record(metric: string, details?: Details): Promise<boolean> };
  }
  interface Document {
    prerendering?: boolean;
  }
}

function track(script: HTMLScriptElement): void {
  const endpoint = new URL("collect", script.src);
  const token = script.dataset.token;
  // The path that was last reported.
  let shown: string | undefined;

  // A page that is prerendered, or opened in the background, may never be seen.
  const opened = new Promise<void>((resolve) => {
    const check = (): unknown => document.prerendering || document.hidden || resolve();
    document.addEventListener("prerenderingchange", check);
    document.addEventListener("visibilitychange", check);
    check();
  });

  // The rest of an address may hold a secret, so it stays in the browser.
  const labelsOf = (address: string): string =>
    String(
      new URLSearchParams(
        [...new URL(address).searchParams].filter(([name]) => /^utm_(source|campaign)$/.test(name)),
      ),
    );

  async function send(fields: object, labels = ""): Promise<boolean> {
    const url = `${location.origin}${location.pathname}?${labelsOf(location.href) || labels}`;
    const body = JSON.stringify({ token, url, ...fields });
    await opened;
    try {
      const options = { method: "POST", body, keepalive: true, credentials: "omit" } as const;
      const response = await fetch(endpoint, options);
      if (!response.ok) console.warn("Allot:", (await response.json()).errors[0].message);
      return response.ok;
    } catch {
      return false;
    }
  }

  function view(): void {
    if (shown === location.pathname) return;
    const [entry] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
    // After a reload or a step back, the referrer is still that of the first arrival.
    const isArrival = !shown && !/reload|back/.test(entry?.type ?? "");
    shown = location.pathname;
    // A router may have tidied the address, which the browser's record of the arrival still has.
    if (isArrival)
      send({ referrer: document.referrer.split("/", 3).join("/") }, entry && labelsOf(entry.name));
    else send({});
  }

  // A router may redirect at once, and only where it ends is a page that was seen.
  const soon = (): unknown => setTimeout(view);

  window.allot = {
    record: (metric, details) =>
      send({ metric, value: details?.value, segments: details?.segments }),
  };
  opened.then(() => {
    for (const method of ["pushState", "replaceState"] as const) {
      const original = history[method];
      history[method] = (...parameters) => {
        original.apply(history, parameters);
        soon();
      };
    }
    addEventListener("popstate", soon);
    (window as { navigation?: EventTarget }).navigation?.addEventListener(
      "currententrychange",
      soon,
    );
    addEventListener("pageshow", (event) => {
      if (!event.persisted) return;
      // The page comes back from the browser's cache, and its scripts do not run again.
      shown = "back";
      view();
    });
    soon();
  });
}

// A page that has the tag twice counts once.
if (!window.allot?.record) track(document.currentScript as HTMLScriptElement);
