import { useEffect, useEffectEvent } from "react";

/** What Esc would close, the topmost last. */
const open: (() => void)[] = [];

// The key is captured, so that closing something does not also stop a turn.
addEventListener(
  "keydown",
  (event) => {
    const close = open.at(-1);
    if (event.key !== "Escape" || event.isComposing || !close || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    close();
  },
  { capture: true },
);

/** Has Esc call `close` while the component is mounted, unless something lies on top of it. */
export function useEscape(close: () => void): void {
  const onEscape = useEffectEvent(close);
  useEffect(() => {
    const entry = () => onEscape();
    open.push(entry);
    return () => void open.splice(open.indexOf(entry), 1);
  }, []);
}
