/* eslint-disable @typescript-eslint/no-empty-object-type -- each build adds the project's own members */

/** One of the kernel's resources, such as a callback or a blob. */
export interface Handle {
  readonly __handle: never;
}

/** The services, callbacks and capabilities that `plugin.yml` names. */
export interface Services {}

/** The events that `plugin.yml` names. */
export interface Events {}

/** In what a plugin sends, an option, a list or a flag may be left out. */
export type Sent<T> = T extends Handle | Uint8Array | string | number | boolean | null | void
  ? T
  : T extends unknown[]
    ? { [K in keyof T]: Sent<T[K]> }
    : { [K in Exclude<keyof T, Omissible<T>>]: Sent<T[K]> } & { [K in Omissible<T>]?: Sent<T[K]> };

type Omissible<T> = {
  [K in keyof T]: null extends T[K] ? K : T[K] extends unknown[] | Uint8Array | boolean ? K : never;
}[keyof T];

export type Maybe<T> = T | Promise<T>;

/** What a listener or a provider gives back. It may return nothing for an absent option. */
export type Answer<T> = Maybe<Sent<T> | (null extends T ? void : never)>;

export type EventOf<E extends keyof Events> = Events[E] extends { event: infer T } ? T : never;
export type ResultOf<E extends keyof Events> = Events[E] extends { result: infer T } ? T : never;

export type Caller<S> = {
  [F in keyof S]: S[F] extends {
    via: infer V extends unknown[];
    parameters: infer P extends unknown[];
    result: infer R;
  }
    ? (...parameters: [...V, ...{ [K in keyof P]: Sent<P[K]> }]) => Promise<R>
    : never;
};

type Methods<S, C> = {
  [F in keyof S]: S[F] extends { parameters: infer P extends unknown[]; result: infer R }
    ? (...parameters: [...P, C]) => Answer<R>
    : never;
};

type Additions<S> = { [F in keyof S]: S[F] extends { added: true } ? F : never }[keyof S];

/** A provider may leave out the functions that later versions added to its interface. */
export type Provider<S, C> = Methods<Omit<S, Additions<S>>, C> & Partial<Methods<Pick<S, Additions<S>>, C>>;
