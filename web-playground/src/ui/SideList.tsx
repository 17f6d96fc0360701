import { type ReactNode, useEffect, useRef } from "react";

/** Links at the side, or in a row on a narrow screen. The current one is kept in sight. */
export function SideList({
  label,
  current,
  children,
}: {
  label: string;
  current: string;
  children: ReactNode;
}): ReactNode {
  const list = useRef<HTMLElement>(null);
  useEffect(() => {
    if (current)
      list.current
        ?.querySelector(".active")
        ?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [current]);
  return (
    <nav ref={list} aria-label={label}>
      {children}
    </nav>
  );
}
