// What approvals and questions share.
import { useEffect, useState } from "react";
import { fieldsOf } from "../api/json";

/** Longer than the slowest double click that systems set by default. */
const GUARD_MS = 700;

/** False for a moment after a prompt appears, so that a click or a key that was meant for something else is ignored. */
export function useIsReady(): boolean {
  const [isReady, setReady] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setReady(true), GUARD_MS);
    return () => clearTimeout(timer);
  }, []);
  return isReady;
}

/** An unsent answer to the prompt `id`, which outlasts a change of page. Each `slot` keeps only its latest prompt's. */
export function useUnsent<T>(slot: string, id: number, blank: T): [T, (value: T) => void] {
  const key = `dsh.unsent ${slot}`;
  const [value, setValue] = useState(() => {
    const saved = fieldsOf<{ id: number; value: T }>(localStorage.getItem(key));
    return saved.id === id ? saved.value! : blank;
  });
  function change(value: T) {
    localStorage.setItem(key, JSON.stringify({ id, value }));
    setValue(value);
  }
  return [value, change];
}
