import { resolve } from "node:path";
import { coded } from "../report.ts";

function fileURLToPath(url: string | URL): string {
  const path = /^file:\/\/(?:localhost)?(\/[^?#]*)/.exec(String(url))?.[1];
  if (path === undefined) throw coded("ERR_INVALID_URL_SCHEME", "the URL must be of scheme file");
  return decodeURIComponent(path);
}

function pathToFileURL(path: string): URL {
  const absolute = resolve(path) + (path.endsWith("/") && path !== "/" ? "/" : "");
  return new URL(`file://${encodeURI(absolute).replace(/[?#]/g, encodeURIComponent)}`);
}

const url = { fileURLToPath, pathToFileURL };
// Only a module that names these pays for loading them.
export default Object.defineProperties(url, {
  URL: { get: () => URL },
  URLSearchParams: { get: () => URLSearchParams },
});
