/**
 * Write dsh plugins in JavaScript or TypeScript. A tool is one call:
 *
 *     tool("hello", { description: "Greets someone.", parameters: { name: t.string() } }, ({ name }) => `Hello, ${name}!`);
 *
 * The top level of a plugin runs at build time, so do work in functions.
 */
export { spawn } from "./background.ts";
export { PluginError } from "./bindings.ts";
export { Context, type Response } from "./context.ts";
export { defineConfig, on, onStart, provide, section, tool } from "./declarations.ts";
export { type Socket, connect, store, watch } from "./host.ts";
export { t, type Infer, type Schema } from "./schema.ts";
export type { Events, Handle, Services } from "./types.ts";
export { type PanelAction, type RouteRequest, type RouteResponse, panel, route } from "./ui.ts";
