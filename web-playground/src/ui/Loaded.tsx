import { Button } from "@graphiql/react";
import { CircleAlert, LoaderCircle, Lock, type LucideIcon, WifiOff } from "lucide-react";
import type { ReactNode } from "react";
import { codeOf, Unreachable } from "../api.ts";

interface Props<T> {
  answer: { data: T | undefined; error: Error | null; refetch(): unknown };
  children(data: T): ReactNode;
}

/** Shows an answer, or why there is none. If only the server is gone, the last answer stays, with a warning. */
export function Loaded<T>({ answer: { data, error, refetch }, children }: Props<T>): ReactNode {
  const retry = (
    <Button type="button" onClick={() => refetch()}>
      Try again
    </Button>
  );
  if (error && (data === undefined || !(error instanceof Unreachable))) {
    const [icon, title] = headingOf(error);
    return (
      <div role="alert">
        <Empty icon={icon} title={title} action={retry}>
          {error.message}
        </Empty>
      </div>
    );
  }
  if (data === undefined) return <Loading />;
  return (
    <>
      {error && (
        <div className="notice warning" role="alert">
          <span>The server does not answer, so this may be out of date.</span>
          {retry}
        </div>
      )}
      {children(data)}
    </>
  );
}

function headingOf(error: Error): [LucideIcon, string] {
  if (error instanceof Unreachable) return [WifiOff, "No connection"];
  if (codeOf(error) === "UNAUTHENTICATED") return [Lock, "The token is no longer good"];
  if (codeOf(error) === "FORBIDDEN") return [Lock, "Not for this role"];
  return [CircleAlert, "This could not be shown"];
}

export function Loading(): ReactNode {
  return (
    <div className="state loading" role="status">
      <LoaderCircle aria-hidden /> Loading…
    </div>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, action, children }: EmptyProps): ReactNode {
  return (
    <div className="state">
      <Icon aria-hidden />
      <b>{title}</b>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Problem({ error }: { error: { message?: string } | null | undefined }): ReactNode {
  return (
    error?.message && (
      <p className="problem" role="alert">
        {error.message}
      </p>
    )
  );
}
