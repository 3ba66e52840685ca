import { useEffect } from "react";
import { Store } from "../store";
import { useEscape } from "./escape";
import { route } from "./route";

/** Whether the sidebar covers the page, on a screen too narrow for both. */
export const drawer = new Store(false);

const close = () => drawer.set(false);

route.subscribe(close);

/** Mounted while the drawer is open. It dims the page, and keeps the focus and the ways to close the drawer. */
export function Scrim() {
  useEscape(close);
  useEffect(() => {
    const [sidebar, opener] = [document.querySelector<HTMLElement>(".sidebar"), document.activeElement as HTMLElement];
    // A link to the page that is open already changes no route.
    const closeOnLink = ({ target }: MouseEvent) => (target as Element).closest("a") && close();
    sidebar?.addEventListener("click", closeOnLink);
    sidebar?.querySelector("button")?.focus();
    return () => {
      sidebar?.removeEventListener("click", closeOnLink);
      opener.focus();
    };
  }, []);
  return <div className="scrim" onClick={close} />;
}
