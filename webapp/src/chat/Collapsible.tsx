import { ChevronRight } from "lucide-react";
import { createContext, type ReactNode, useContext, useState } from "react";
import { Store, useStore } from "../store";

/** Which items the user has opened or closed. This is kept here since rows that scroll out of sight are unmounted. */
const OpenStates = createContext(new Store<Record<string, boolean>>({}));

export function CollapsibleProvider({ children }: { children: ReactNode }) {
  const [openStates] = useState(() => new Store<Record<string, boolean>>({}));
  return <OpenStates value={openStates}>{children}</OpenStates>;
}

interface Props {
  id: string;
  className: string;
  summary: ReactNode;
  defaultOpen?: boolean;
  children: ReactNode;
}

/** A collapsible item, whose content is rendered only while it is open. */
export function Collapsible({ id, className, summary, defaultOpen = false, children }: Props) {
  const openStates = useContext(OpenStates);
  const isOpen = useStore(openStates)[id] ?? defaultOpen;
  return (
    <div className={`collapsible ${className}`}>
      <button
        className="summary"
        aria-expanded={isOpen}
        onClick={() => openStates.set({ ...openStates.get(), [id]: !isOpen })}
      >
        <ChevronRight className="chevron" />
        {summary}
      </button>
      {isOpen && children}
    </div>
  );
}
