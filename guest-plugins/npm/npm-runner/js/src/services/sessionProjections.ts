// State that a plugin derives from a session's log. It is computed when it is read, so a plugin that only registers a
// projection for its browser half needs no grant.
import { Service } from "@deepseek-ai/cordis";
import type { Session } from "../agents.ts";
import type { Loose } from "../native.d.ts";
import type { Disposer } from "../registration.ts";

type Listener = (session: Session, key: string, value: unknown, seq: number) => void;

class Projection {
  readonly #cells = new WeakMap<Session, { state: unknown; next: number; changedAt: number }>();

  constructor(readonly definition: Loose) {}

  fold(session: Session): { state: unknown; changedAt: number } {
    let cell = this.#cells.get(session);
    if (!cell) {
      const state = this.definition.init(session.header, session.inheritedEventCount);
      this.#cells.set(session, (cell = { state, next: 0, changedAt: -1 }));
    }
    for (const events = session.events; cell.next < events.length; cell.next++) {
      const state = this.definition.apply(cell.state, events[cell.next]);
      if (!Object.is(state, cell.state)) [cell.state, cell.changedAt] = [state, events[cell.next].seq];
    }
    return cell;
  }

  /** 0.2 has the view under `wire`, and a projection there may have none. */
  get hasView(): boolean {
    return Boolean((this.definition.wire ?? this.definition).view);
  }

  view(session: Session): unknown {
    const shown = this.definition.wire ?? this.definition;
    return (shown.viewSchema ?? shown.schema).parse(shown.view(this.fold(session).state));
  }
}

const projections = new Map<string, Projection>();
const shown = (): [string, Projection][] => [...projections].filter(([, projection]) => projection.hasView);

export default class SessionProjections extends Service {
  register(definition: Loose): Disposer {
    return (this.ctx as Loose).effect(() => {
      const projection = new Projection(definition);
      projections.set(definition.key, projection);
      return () => projections.get(definition.key) === projection && projections.delete(definition.key);
    });
  }

  stateOf(session: Session, key: string): unknown {
    return projections.get(key)?.fold(session).state;
  }

  snapshot(session: Session, keys?: string[]): object {
    const wanted = shown().filter(([key]) => keys?.includes(key) ?? true);
    const values = Object.fromEntries(wanted.map(([key, projection]) => [key, projection.view(session)]));
    return { asOfSeq: session.seq - 1, values };
  }

  /** An event arrives late, so changes that follow each other closely are reported as one. */
  onChanged(listener: Listener): Disposer {
    return (this.ctx as Loose).on("session/event", (session: Session, { seq }: Loose) => {
      for (const [key, projection] of shown()) {
        if (projection.fold(session).changedAt === seq) listener(session, key, projection.view(session), seq);
      }
    });
  }
}
