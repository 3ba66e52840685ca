import { Store } from "../store";

function preference(name: string, initial: string, apply: (value: string) => void): Store<string> {
  const store = new Store(localStorage.getItem(`dsh.${name}`) ?? initial);
  apply(store.get());
  store.subscribe(() => {
    localStorage.setItem(`dsh.${name}`, store.get());
    apply(store.get());
  });
  return store;
}

const root = document.documentElement;

export const theme = preference("theme", "system", (value) => (root.dataset.theme = value));

export const language = preference(
  "language",
  navigator.language.startsWith("zh") ? "zh" : "en",
  (value) => (root.lang = value),
);
