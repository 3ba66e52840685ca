import { PanelLeft } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "./controls";
import { drawer } from "./Drawer";
import { t } from "./language";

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
