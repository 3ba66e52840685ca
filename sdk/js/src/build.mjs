// Run by `dsh plugin build` in a project's folder, with the folder of the toolchain and the name of the source.

import { writeFileSync } from "node:fs";
import { SourceMap, createRequire } from "node:module";
import { join, resolve } from "node:path";
import process from "node:process";
import { runInNewContext } from "node:vm";

const [tools, source] = process.argv.slice(2);
const load = createRequire(join(tools, "tools.js"));
const { build } = load("esbuild");
const { componentize } = load("componentize-qjs");

const shared = {
  bundle: true,
  write: false,
  platform: /** @type {const} */ ("neutral"),
  mainFields: ["module", "main"],
  target: "es2023",
  alias: { dsh: "./.dsh/sdk/index.ts" },
  inject: ["./.dsh/sdk/web/globals.ts"],
  nodePaths: [join(tools, "node_modules")],
};

/** The engine supplies modules that are named like `dsh:kernel/basics@1.0.0`. */
const interfaces = {
  name: "interfaces",
  setup: (/** @type {{onResolve: Function}} */ bundler) =>
    bundler.onResolve({ filter: /^[\w-]+:[\w-]+\// }, (/** @type {{importer: string}} */ { importer }) =>
      importer.endsWith("entry.js") ? { external: true } : undefined,
    ),
};

/** Runs the plugin's top level, with none of Node's globals, to learn its config and its tools. */
async function writeManifest() {
  const contents = `import "./.dsh/sdk/exports.ts"; import "./${source}"; export { config, toolNames } from "./.dsh/sdk/declarations.ts";`;
  const { outputFiles } = await build({
    ...shared,
    stdin: { contents, resolveDir: "." },
    format: "iife",
    globalName: "plugin",
  });
  const { config, toolNames } = runInNewContext(`${outputFiles[0].text}; plugin`, {}, "the top level of the plugin");
  writeFileSync(".dsh/manifest.json", JSON.stringify({ config: config.schema, tools: toolNames }));
}

async function writeComponent() {
  const options = { entryPoints: [".dsh/entry.js"], format: "esm", plugins: [interfaces], outfile: "bundle.js" };
  const [map, code] = (await build({ ...shared, ...options, sourcemap: "external" })).outputFiles;
  const origins = new SourceMap(JSON.parse(map.text));
  const lines = code.text.split("\n").map((/** @type {string} */ line, /** @type {number} */ number) => {
    const origin = origins.findEntry(number, line.length);
    const isOwn = "originalSource" in origin && !/^\.(dsh|\.)\//.test(origin.originalSource);
    return isOwn ? `${origin.originalSource}:${origin.originalLine + 1}` : 0;
  });
  const jsSource = `${code.text}\nglobalThis.__dshLines = ${JSON.stringify(lines)};`;
  writeFileSync(".dsh/built.wasm", (await componentize({ witPath: resolve(".dsh/wit"), jsSource })).component);
}

try {
  await writeManifest();
  await writeComponent();
} catch (error) {
  // esbuild has already printed its own errors.
  if (!Object.hasOwn(Object(error), "errors")) process.stderr.write(`${error}\n`);
  process.exitCode = 1;
}
