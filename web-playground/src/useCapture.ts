import { useEffect, useEffectEvent } from "react";

/** Sees an event on the elements that `selector` matches, before their own handlers do. */
export function useCapture<Type extends "click" | "keydown" | "pointerdown">(
  type: Type,
  selector: string,
  handler: (event: WindowEventMap[Type]) => void,
): void {
  const listener = useEffectEvent((event: WindowEventMap[Type]) => {
    if (event.target instanceof Element && event.target.closest(selector)) handler(event);
  });
  useEffect(() => {
    const listeners = new AbortController();
    addEventListener(type, listener, { capture: true, signal: listeners.signal });
    return () => listeners.abort();
  }, [type]);
}

export function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}
