// What is and is not supported. `dsh plugin add` reads the same table.
import table from "../../../../../profiles/npm.json";

export const { reference, embedded, modules, missingModules, missingServices } = table;
export const services: Record<string, { call?: string; lacks?: string[] } | undefined> = Object.setPrototypeOf(
  table.services,
  null,
);
export const events: Record<string, string | undefined> = Object.setPrototypeOf(table.events, null);
export const missingEvents = new RegExp(table.missingEvents);
