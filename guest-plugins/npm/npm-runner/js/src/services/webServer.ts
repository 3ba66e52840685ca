// A plugin's routes, which the web app serves under `/api/plugins/ROW`.
import { Service } from "@deepseek-ai/cordis";
import { Readable, Writable } from "node:stream";
import { native, own } from "../boot.ts";
import { block, type Frame } from "../host.ts";
import type { Loose } from "../native.d.ts";
import type { Disposer } from "../registration.ts";
import { leftOut, unsupported } from "../report.ts";
import type { Callback, RouteRequest, RouteResponse } from "../wit.d.ts";

interface Route {
  kind: "exact" | "prefix";
  path: string;
  handler(request: Readable, response: ServerResponse): unknown;
}

const routes = new Set<Route>();
/** dsh takes one callback for all of a row's routes. */
let dispatcher: Callback | undefined;

/** It is sent whole, once the handler has ended it. */
class ServerResponse extends Writable {
  statusCode = 200;
  headersSent = false;
  readonly parts: Buffer[] = [];
  readonly #headers = new Map<string, unknown>();

  setHeader(name: string, value: unknown): this {
    if (/^(location|set-cookie)$/i.test(name))
      leftOut(`its routes set the header \`${name}\`, which dsh does not send`);
    if (String(value).startsWith("text/event-stream")) throw unsupported("a route that streams events");
    this.#headers.set(name.toLowerCase(), value);
    return this;
  }

  getHeader(name: string): unknown {
    return this.#headers.get(name.toLowerCase());
  }

  writeHead(status: number, ...rest: unknown[]): this {
    const headers = rest.find((item) => typeof item === "object") ?? {};
    Object.entries(headers).forEach(([name, value]) => this.setHeader(name, value));
    [this.statusCode, this.headersSent] = [status, true];
    return this;
  }

  override _write(bytes: Buffer, _: unknown, done: () => void): void {
    this.headersSent = true;
    this.parts.push(bytes);
    done();
  }
}

/** An exact route wins, and then the longest prefix. */
function routeFor(path: string): Route | undefined {
  const matching = [...routes].filter(
    (route) => route.path === path || (route.kind === "prefix" && path.startsWith(`${route.path}/`)),
  );
  return matching.find(({ kind }) => kind === "exact") ?? matching.sort((a, b) => b.path.length - a.path.length)[0];
}

async function handle(frame: Frame, { method, target, headers, body }: RouteRequest): Promise<RouteResponse> {
  const route = routeFor(target.split("?")[0]);
  if (!route) return { status: 404, mediaType: "text/plain", body: native.encode("The plugin has no such route.") };
  const request = Object.assign(Readable.from(body ? [Buffer.from(body)] : [], { objectMode: false }), {
    method,
    url: target,
    headers: Object.fromEntries(headers),
  });
  const response = new ServerResponse();
  frame.signal.addEventListener("abort", () => response.destroy());
  const closed = new Promise((resolve, reject) => response.once("close", resolve).once("error", reject));
  await Promise.all([route.handler(request, response), closed]);
  const mediaType = String(response.getHeader("content-type") ?? "application/octet-stream");
  return { status: response.statusCode, mediaType, body: Buffer.concat(response.parts) };
}

export default class WebServer extends Service {
  register(route: Route): Disposer {
    if ([...routes].some(({ kind, path }) => kind === route.kind && path === route.path))
      throw new Error(`it has the ${route.kind} route ${route.path} already`);
    if (!dispatcher) {
      dispatcher = native.callback(own, "ui/route", { handle });
      block("ui/extensions.add-route", own, dispatcher);
    }
    return (this.ctx as Loose).effect(() => {
      routes.add(route);
      return () => routes.delete(route);
    });
  }

  /** A plugin's script in the page would hold the app's token. */
  tapIndex(): Disposer {
    leftOut("it changes the page of the web app, which dsh does not allow");
    return () => {};
  }
}
