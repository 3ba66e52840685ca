// What the Rust half calls.
export { invoke } from "./host.ts";
export { load, meta, resolve, transform } from "./loader.ts";
export { rejected } from "./report.ts";
export { start, stop } from "./plugin.ts";
