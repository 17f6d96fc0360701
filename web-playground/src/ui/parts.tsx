import { Button } from "@graphiql/react";
import { Braces, type LucideIcon, X } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import { createSearchParams, Link } from "react-router";

export function PlaygroundLink({
  query,
  variables,
}: {
  query: unknown;
  variables?: object;
}): ReactNode {
  const search = createSearchParams({
    query: String(query),
    variables: variables ? JSON.stringify(variables, null, 2) : "",
  });
  const name = "Open the query in the playground";
  return (
    <Link className="graphiql-button icon" to={`/?${search}`} aria-label={name} title={name}>
      <Braces />
    </Link>
  );
}

type IconProps = { icon: LucideIcon; label: string } & ComponentProps<typeof Button>;

export function IconButton({ icon: Icon, label, ...button }: IconProps): ReactNode {
  return (
    <Button type="button" className="icon" aria-label={label} title={label} {...button}>
      <Icon />
    </Button>
  );
}

export function Chip({ text, onRemove }: { text: string; onRemove(): void }): ReactNode {
  return (
    <span className="chip">
      <span className="text" title={text}>
        {text}
      </span>
      <button type="button" className="bare" aria-label={`Remove: ${text}`} onClick={onRemove}>
        <X />
      </button>
    </span>
  );
}

/** Browsers have a clipboard only for pages from `https` or this machine. */
export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [copied, setCopied] = useState<string>();
  const copy = (): Promise<void> => navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    isSecureContext && (
      <Button type="button" onClick={copy}>
        {copied === text ? "Copied" : label}
      </Button>
    )
  );
}
