// Finds and calls the engine's imports by the names that grants use, and maps tokens to their handlers.

import { camelCase, lift, lower } from "./values.ts";

/** A failure that is part of the contract. Throw it to fail a call without a stack. */
export class PluginError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the engine makes these from WIT at build time
export type Raw = any;
export type Handlers = Record<string, (...parameters: Raw[]) => unknown>;

export interface Signature {
  /** The index of the context among the parameters. */
  cx: number | null;
  parameters: number[];
  result: number | null;
}

export interface Interface {
  name: string;
  number: number;
  role: string;
  imported: boolean;
  exported: boolean;
  functions: Record<string, Signature>;
  module: Raw;
}

export const interfaces: Record<string, Interface> = {};
/** Listeners and callbacks, by token. */
export const targets = new Map<number, [Interface, Handlers]>();
let tokens = 0;

export function find(name: string, direction: "imported" | "exported", setting: string): Interface {
  if (!interfaces[name]?.[direction]) throw new Error(`to use ${name}, add it to \`${setting}\` in plugin.yml`);
  return interfaces[name];
}

/** The kernel's resources. */
export const kernel = (): Raw => interfaces["kernel/types"].module;

export function addTarget(owner: Interface, handlers: Handlers): number {
  targets.set(++tokens, [owner, handlers]);
  return tokens;
}

/** Runs generated code, and rethrows its error result as a `PluginError`. */
export async function checked(work: () => unknown): Promise<Raw> {
  try {
    return await work();
  } catch (thrown) {
    const failure = (thrown as Raw)?.payload;
    throw failure?.code === undefined ? thrown : new PluginError(failure.code, failure.message);
  }
}

export async function call(cx: Raw, owner: Interface, name: string, ...given: unknown[]): Promise<Raw> {
  const { cx: index, parameters, result } = owner.functions[name];
  if (index !== null) given.splice(index, 0, cx);
  const lowered = parameters.map((type, at) => lower(given[at], type, `an argument of ${camelCase(name)}`));
  return lift(await checked(() => owner.module[camelCase(name)](...lowered)), result);
}
