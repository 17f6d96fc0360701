/** People paste their site's whole address, and mean it with and without the `www.`. */
export function hostOf(text: string): string {
  const host = URL.parse(text.includes("://") ? text : `https://${text}`)?.hostname;
  return host?.replace(/^www\./, "") ?? text;
}
