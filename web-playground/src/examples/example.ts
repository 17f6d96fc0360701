export interface Example {
  title: string;
  operation: "query" | "mutation" | "subscription";
  query: string;
}

/** JSON's strings are GraphQL's too, so a name with quotes or line breaks stays a name. */
export const quoted = (text: string) => JSON.stringify(text);

export const indented = (lines: string[]) => lines.map((line) => `  ${line}`);
export const block = (head: string, ...lines: string[]) => [`${head} {`, ...indented(lines), "}"];

/** `page views` as `PageViews`, for the name of an operation and so of its tab. */
export const pascal = (name: string) =>
  (name.match(/[a-z0-9]+/gi) ?? [])
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join("");

export function example(
  title: string,
  operation: Example["operation"],
  name: string,
  advice: string[],
  body: string[],
): Example {
  const lines = [...advice.map((line) => `# ${line}`), ...block(`${operation} ${name}`, ...body)];
  return { title, operation, query: `${lines.join("\n")}\n` };
}
