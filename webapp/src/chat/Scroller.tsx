import { ArrowDown } from "lucide-react";
import { type ReactElement, useEffect, useLayoutEffect, useRef, useState } from "react";
import { Virtualizer } from "virtua";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";
import { sent } from "./submit";

const NEAR_END = 40;

/** Renders only the rows in sight, and stays at the end until the user scrolls up. */
export function Scroller<T>({ label, rows, children }: { label: string; rows: T[]; children(row: T): ReactElement }) {
  const viewport = useRef<HTMLDivElement>(null);
  const position = useRef({ follows: true, top: 0, height: 0 });
  const [isScrolledUp, setScrolledUp] = useState(false);

  function toEnd() {
    position.current.follows = true;
    viewport.current!.scrollTop = viewport.current!.scrollHeight;
    setScrolledUp(false);
  }

  useEffect(() => sent.subscribe(toEnd), []);

  useLayoutEffect(() => {
    const element = viewport.current!;
    const observer = new ResizeObserver(() => {
      if (position.current.follows) return void (element.scrollTop = element.scrollHeight);
      // A card that opens or closes changes the distance to the end without any scrolling.
      position.current.follows = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END;
      setScrolledUp(!position.current.follows);
    });
    observer.observe(element);
    observer.observe(element.firstElementChild!);
    return () => observer.disconnect();
  }, []);

  function onScroll() {
    const { scrollTop: top, scrollHeight: height, clientHeight } = viewport.current!;
    // Rows that turn out shorter than estimated also move the position up, but they keep its distance to the end.
    const last = position.current;
    const movedUp = top < last.top && height - top > last.height - last.top;
    const follows = height - top - clientHeight < NEAR_END || (last.follows && !movedUp);
    position.current = { follows, top, height };
    setScrolledUp(!follows);
  }

  // Opening a card stops the auto-scroll, so that the card stays where it is.
  const stopFollowing = () => void (position.current.follows = false);
  return (
    <div className="scroller">
      <div
        ref={viewport}
        className="viewport"
        role="log"
        aria-label={label}
        tabIndex={0}
        onScroll={onScroll}
        onClick={(event) => (event.target as Element).closest("[aria-expanded]") && stopFollowing()}
      >
        <div className="column">
          <Virtualizer data={rows} scrollRef={viewport}>
            {children}
          </Virtualizer>
        </div>
      </div>
      {isScrolledUp && <IconButton className="to-end" icon={ArrowDown} label={t("Go to the end")} onClick={toEnd} />}
    </div>
  );
}
