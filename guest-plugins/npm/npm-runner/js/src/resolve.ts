// Node's rules for finding a module. A result is a file's real path, `node:NAME`, or the name of an embedded package.
import { dirname, extname, join, resolve as resolvePath } from "node:path";
import { exports as matchExports, imports as matchImports } from "resolve.exports";
import { native, own, unit } from "./boot.ts";
import { isBuiltin } from "./builtins.ts";
import { block } from "./host.ts";
import type { Loose } from "./native.d.ts";
import { coded } from "./report.ts";
import { embedded } from "./support.ts";

const SCOPE = "@deepseek-ai/";
const manifests = new Map<string, Loose>();
const realFiles = new Map<string, string>();
/** The loader needs each text several times, and a dormant row's start would repeat every read. */
let sources: Map<string, string> | undefined = new Map();

/** What the row may not read counts as absent. */
function realFile(path: string): string | undefined {
  if (realFiles.has(path)) return realFiles.get(path);
  try {
    const info = block("host/files.stat", own, path, true);
    if (info?.kind === "file") realFiles.set(path, info.path);
    return realFiles.get(path);
  } catch {
    return undefined;
  }
}

export function readSource(path: string): string {
  const text =
    sources?.get(path) ?? native.decode(block("host/files.read", own, path, 0, Number.MAX_SAFE_INTEGER).bytes, true)!;
  sources?.set(path, text);
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

/** Call this when the plugin has started. */
export function forgetSources(): void {
  sources = undefined;
}

function manifestIn(folder: string): Loose {
  if (!manifests.has(folder)) {
    const path = realFile(join(folder, "package.json"));
    manifests.set(folder, path && JSON.parse(readSource(path)));
  }
  return manifests.get(folder);
}

function ancestors(folder: string): string[] {
  return folder === "/" ? [folder] : [folder, ...ancestors(dirname(folder))];
}

/** The nearest package around a file. */
export function packageOf(file: string): { folder: string; manifest: Loose } | undefined {
  const folder = ancestors(dirname(file)).find(manifestIn);
  return folder ? { folder, manifest: manifestIn(folder) } : undefined;
}

function asFile(path: string): string | undefined {
  // TypeScript's imports name the file that a build would write.
  const typed = /\.[mc]?js$/.test(path) ? [path.replace(/js$/, "ts")] : [];
  for (const candidate of [path, ...typed, ...[".js", ".json", ".ts"].map((extension) => path + extension)]) {
    const found = realFile(candidate);
    if (found) return found;
  }
  return undefined;
}

function asFileOrFolder(path: string): string | undefined {
  const inFolder = (): string | undefined => {
    const main = manifestIn(path)?.main;
    return (main && (asFile(join(path, main)) ?? asFile(join(path, main, "index")))) ?? asFile(join(path, "index"));
  };
  return asFile(path) ?? inFolder();
}

function inPackage(folder: string, subpath: string, require: boolean): string | undefined {
  const manifest = manifestIn(folder);
  if (!manifest.exports) return asFileOrFolder(join(folder, subpath));
  return realFile(join(folder, matchExports(manifest, subpath, { require })![0]));
}

function find(specifier: string, parent: string, require: boolean): string | undefined {
  if (isBuiltin(specifier)) return `node:${specifier.replace("node:", "")}`;
  if (specifier.startsWith("file:")) return realFile(unit("node:url").fileURLToPath(specifier));
  if (/^(\/|\.\.?(\/|$))/.test(specifier)) return asFileOrFolder(resolvePath(dirname(parent), specifier));
  const around = packageOf(parent);
  if (specifier.startsWith("#")) {
    const target = around && matchImports(around.manifest, specifier, { require })?.[0];
    return target ? find(target, join(around.folder, "package.json"), require) : undefined;
  }
  const [, name, rest = ""] = /^((?:@[^/]+\/)?[^/]*)(\/.*)?$/s.exec(specifier)!;
  // The facade and the plugin must share these, so a copy on disk does not count.
  if (name.startsWith(SCOPE) && embedded.includes(name.slice(SCOPE.length)) && extname(rest) === "") return name;
  if (around?.manifest.name === name) return inPackage(around.folder, `.${rest}`, require);
  const folder = ancestors(dirname(parent))
    .map((base) => join(base, "node_modules", name))
    .find(manifestIn);
  return folder && inPackage(folder, `.${rest}`, require);
}

export function resolveModule(specifier: string, parent: string, require: boolean): string {
  const found = find(specifier, parent, require);
  if (found) return found;
  const remedy = "it is not installed, or is not among the plugin's own files";
  throw coded(
    require ? "MODULE_NOT_FOUND" : "ERR_MODULE_NOT_FOUND",
    `Cannot find module '${specifier}' from ${parent}: ${remedy}`,
  );
}
