// A plugin's panel and its HTTP route. A headless run has neither, and nothing is registered there.

import { type Handlers, type Raw, call, find, interfaces } from "./bindings.ts";
import { type Context, handle } from "./context.ts";
import { onStart } from "./declarations.ts";
import type { Maybe } from "./types.ts";
import { encode } from "./values.ts";

export interface RouteRequest {
  method: string;
  /** The path and the query after `/api/plugins/ROW`. */
  target: string;
  headers: Record<string, string>;
  body: string;
}

export interface RouteResponse {
  status?: number;
  mediaType?: string;
  body: string | Uint8Array;
}

export interface PanelAction {
  name: string;
  values: Record<string, unknown>;
}

function extend(name: string, given: unknown[], callback: string, handlers: Handlers): void {
  onStart(async (cx) => {
    const extensions = find("ui/extensions", "imported", "grants.call` and `optional");
    if (!interfaces["kernel/fiber"].module.available(extensions.name)) return;
    await call(cx.raw, extensions, name, ...given, await handle(cx, callback, handlers));
  });
}

/** Offers a page of sections. `show` gets the action of the button or the form that the user used, if there is one. */
export function panel(title: string, show: (action: PanelAction | null, cx: Context) => Maybe<object[]>): void {
  extend("add-panel", [title], "ui/panel", {
    show: async (action: Raw, cx: Context) =>
      JSON.stringify(await show(action && { name: action.name, values: JSON.parse(action.values) }, cx)),
  });
}

/** Answers the web app's requests under `/api/plugins/ROW/`. */
export function route(answer: (request: RouteRequest, cx: Context) => Maybe<RouteResponse>): void {
  extend("add-route", [], "ui/route", {
    async handle(request: Raw, cx: Context) {
      const response = await answer({ ...request, headers: Object.fromEntries(request.headers) }, cx);
      return { status: 200, mediaType: "text/plain; charset=utf-8", ...response, body: encode(response.body) };
    },
  });
}
