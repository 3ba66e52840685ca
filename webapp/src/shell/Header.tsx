import { PanelLeft } from "lucide-react";
import type { ReactNode } from "react";
import { Store } from "../store";
import { IconButton } from "./controls";
import { t } from "./language";

/** Whether the sidebar covers the page, on a screen too narrow for both. */
export const drawer = new Store(false);

export function Header({ title, detail, children }: { title: string; detail?: string; children?: ReactNode }) {
  return (
    <header className="header">
      <title>{`${title} · dsh`}</title>
      <IconButton className="narrow-only" icon={PanelLeft} label={t("Sessions")} onClick={() => drawer.set(true)} />
      <h1 className="truncate">{title}</h1>
      <small className="truncate wide-only">{detail}</small>
      {children}
    </header>
  );
}
