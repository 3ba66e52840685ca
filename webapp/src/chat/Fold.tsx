import { ChevronRight } from "lucide-react";
import { createContext, type ReactNode, useContext, useState } from "react";
import { Store, useStore } from "../store";

/** What the person has opened or shut. It is kept here since rows that scroll out of sight are unmounted. */
const Choices = createContext(new Store<Record<string, boolean>>({}));

export function Folds({ children }: { children: ReactNode }) {
  const [choices] = useState(() => new Store<Record<string, boolean>>({}));
  return <Choices value={choices}>{children}</Choices>;
}

interface Props {
  id: string;
  className: string;
  summary: ReactNode;
  isOpenAtFirst?: boolean;
  children: ReactNode;
}

/** Its content is rendered only while it is open. */
export function Fold({ id, className, summary, isOpenAtFirst = false, children }: Props) {
  const choices = useContext(Choices);
  const isOpen = useStore(choices)[id] ?? isOpenAtFirst;
  return (
    <div className={`fold ${className}`}>
      <button
        className="summary"
        aria-expanded={isOpen}
        onClick={() => choices.set({ ...choices.get(), [id]: !isOpen })}
      >
        <ChevronRight className="chevron" />
        {summary}
      </button>
      {isOpen && children}
    </div>
  );
}
