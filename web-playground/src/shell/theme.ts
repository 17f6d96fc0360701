/** GraphiQL keeps its settings here, and the whole page shares its theme. */
const SETTINGS = "graphiql:settings";
const system = matchMedia("(prefers-color-scheme: dark)");

function settings(): { theme?: string } {
  try {
    return JSON.parse(localStorage.getItem(SETTINGS) ?? "{}") ?? {};
  } catch {
    return {};
  }
}

function apply(): void {
  const { theme } = settings();
  const isDark = theme === "dark" || (theme !== "light" && system.matches);
  const wanted = isDark ? "dark" : "light";
  if (document.body.dataset.theme !== wanted) document.body.dataset.theme = wanted;
}

export function followTheme(): void {
  apply();
  system.addEventListener("change", apply);
  addEventListener("storage", apply);
  // The playground's own settings announce a change only by marking its element.
  const marks = { subtree: true, attributeFilter: ["data-theme"] };
  new MutationObserver(apply).observe(document.body, marks);
}

export function toggleTheme(): void {
  const theme = document.body.dataset.theme === "dark" ? "light" : "dark";
  localStorage.setItem(SETTINGS, JSON.stringify({ ...settings(), theme }));
  dispatchEvent(new StorageEvent("storage", { key: SETTINGS }));
}
