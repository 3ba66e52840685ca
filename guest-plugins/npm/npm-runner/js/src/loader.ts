// Loads the plugin's modules. QuickJS links ES modules itself, and asks these functions for their text.
import { dirname } from "node:path";
import { launch, native, unit } from "./boot.ts";
import { stub } from "./builtins.ts";
import type { Loose } from "./native.d.ts";
import { coded, unsupported } from "./report.ts";
import { packageOf, readSource, resolveModule } from "./resolve.ts";
import { reference } from "./support.ts";
import { ADDED_BRANDS } from "./version.ts";

/** Starts the name of a module that only passes on the exports of a CommonJS one. No path starts so. */
const ADAPTER = "adapter:";
const MODULE_SYNTAX = /^\s*(import\s*[{*"']|import\s+[\w$]|export\s*[{*]|export\s+[\w$])/m;
const TOP_LEVEL_REQUIRE = /^(?:const|let|var) [^=\n]+= *require\(["']([^"']+)["']\)/gm;
const cache: Record<string, { exports: Loose }> = Object.create(null);
/** What each adapter passes on. It finds that through `import.meta`. */
const adapted = new Map<string, object>();

function isEsModule(id: string): boolean {
  if (!id.startsWith("/") || /\.(c[jt]s|json|node)$/.test(id)) return false;
  if (/\.(mjs|m?ts)$/.test(id) || packageOf(id)?.manifest.type === "module") return true;
  return MODULE_SYNTAX.test(readSource(id));
}

/** Removes TypeScript's types. Every line keeps its number. */
export function transform(path: string, source: string): string {
  return /\.[mc]?ts$/.test(path) ? unit("typescript").toJavaScript(path, source) : source;
}

function requireById(id: string): Loose {
  if (!id.startsWith("/")) return unit(id);
  if (id in cache) return cache[id].exports;
  if (id.endsWith(".node")) throw unsupported(`the native addon ${id}`);
  if (isEsModule(id)) throw coded("ERR_REQUIRE_ESM", `${id} is an ES module; load it with import`);
  const source = readSource(id);
  if (id.endsWith(".json")) return (cache[id] = { exports: JSON.parse(source) }).exports;
  const body = transform(id, source).replace(/^#!.*/, "");
  const run = native.script(id, `(function (exports, require, module, __filename, __dirname) {${body}\n})`);
  const module = (cache[id] = { exports: {}, id, filename: id } as { exports: Loose });
  try {
    if (launch.check) for (const [, needed] of source.matchAll(TOP_LEVEL_REQUIRE)) createRequire(id)(needed);
    else run.call(module.exports, module.exports, createRequire(id), module, id, dirname(id));
  } catch (error) {
    delete cache[id];
    throw error;
  }
  return module.exports;
}

export function createRequire(parent: string): Loose {
  // An embedded package reads its version this way.
  if (parent.startsWith("/dsh/@deepseek-ai/")) return () => ({ version: reference });
  const resolve = (specifier: string): string => resolveModule(specifier, parent, true);
  return Object.assign((specifier: string) => requireById(resolve(specifier)), { resolve, cache });
}

/** The names that a module takes from `specifier`. They must all be declared, or the module would not link. */
function importedNames(path: string, specifier: string): string[] {
  if (!path.startsWith("/")) return [];
  const source = readSource(path);
  const names: string[] = [];
  for (const quoted of [`"${specifier}"`, `'${specifier}'`]) {
    for (let at = source.indexOf(quoted); at >= 0; at = source.indexOf(quoted, at + 1)) {
      const clause = source.slice(source.lastIndexOf("{", at), at).replace(/\/\*.*?\*\/|\/\/[^\n]*/gs, "");
      const listed = /^\{([^{}]*)\}\s*from\s*$/.exec(clause)?.[1].split(",") ?? [];
      names.push(...listed.map((item) => item.trim().split(/\s+/)[0]));
      const namespace = /\*\s*as\s+(\w+)\s+from\s*$/.exec(source.slice(Math.max(0, at - 80), at))?.[1];
      const uses = namespace ? source.matchAll(new RegExp(`\\b${namespace}\\.(\\w+)\\(`, "g")) : [];
      names.push(...Array.from(uses, (use) => use[1]));
    }
  }
  return names.filter(Boolean);
}

export function resolve(parent: string, specifier: string): string {
  const id = resolveModule(specifier, parent.startsWith("/") ? parent : "/", false);
  return isEsModule(id) ? id : ADAPTER + JSON.stringify([id, ...new Set(importedNames(parent, specifier))]);
}

export function load(name: string): string {
  if (!name.startsWith(ADAPTER)) return readSource(name);
  const [id, ...wanted]: string[] = JSON.parse(name.slice(ADAPTER.length));
  const exports = requireById(id);
  const isEmbeddedPackage = id.startsWith("@");
  const values: Record<string, unknown> = id.endsWith(".json") ? {} : { ...exports };
  for (const key of isEmbeddedPackage ? ADDED_BRANDS : []) values[key] ??= (same: unknown) => same;
  for (const key of wanted.filter((key) => !Object.hasOwn(values, key))) {
    values[key] = exports?.[key] ?? (id.startsWith("/") ? undefined : stub(`${key} of ${id}`));
  }
  values.default = isEmbeddedPackage ? exports.default : exports;
  adapted.set(name, Object.values(values));
  const keys = Object.keys(values);
  const aliases = keys.map((key, index) => `v${index} as ${JSON.stringify(key)}`);
  return `const [${keys.map((_, index) => `v${index}`)}] = import.meta.values; export {${aliases}};`;
}

export function meta(name: string, meta: object): void {
  if (adapted.has(name)) return void Object.assign(meta, { values: adapted.get(name) });
  const toUrl = (id: string): string =>
    id.startsWith("/") ? `file://${id.split("/").map(encodeURIComponent).join("/")}` : id;
  const resolve = (specifier: string): string => toUrl(resolveModule(specifier, name, false));
  Object.assign(meta, { url: toUrl(name), filename: name, dirname: dirname(name), resolve });
}
