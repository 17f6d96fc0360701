import { useEffect, useEffectEvent, useState } from "react";

/** Takes files dropped anywhere on the page, and says whether any are being held over it. */
export function useDrop(onFiles: (files: File[]) => void): boolean {
  const [held, setHeld] = useState(false);
  const dropped = useEffectEvent(onFiles);

  useEffect(() => {
    // Crossing into a child enters it before leaving its parent, so only a count tells them apart.
    let depth = 0;
    function onDrag(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.type === "dragenter") depth += 1;
      if (event.type === "dragleave") depth -= 1;
      if (event.type === "drop") {
        depth = 0;
        dropped([...event.dataTransfer.files]);
      }
      setHeld(depth > 0);
    }

    // Capturing keeps the editors from pasting the file's name.
    const listeners = new AbortController();
    for (const type of ["dragenter", "dragover", "dragleave", "drop"] as const) {
      addEventListener(type, onDrag, { capture: true, signal: listeners.signal });
    }
    return () => listeners.abort();
  }, []);

  return held;
}
