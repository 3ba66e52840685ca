// Turns each file of src/, and each embedded package, into a unit: a CommonJS module inside a function. The runner
// evaluates a unit only when it is first required. Usage: node build.mjs SUPPORT_JSON OUT_FOLDER
import { build } from "esbuild";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

const [support, out] = process.argv.slice(2);
/** @type {string[]} */
const packages = JSON.parse(readFileSync(support, "utf8")).embedded.map(
  (/** @type {string} */ name) => `@deepseek-ai/${name}`,
);
const src = resolve("src");
const sources = readdirSync(src, { recursive: true, encoding: "utf8" }).filter((name) => /(?<!\.d)\.ts$/.test(name));
/** What the polyfills would bundle although the runner has it. @type {Record<string, string>} */
const replaced = { "process/": "node:process", "abort-controller": "web/events" };

/** Leaves imports of other units as they are, and bundles the rest. @type {import("esbuild").Plugin} */
const units = {
  name: "units",
  setup(builder) {
    builder.onResolve({ filter: /./ }, ({ path, kind, importer, resolveDir }) => {
      // Left to itself, esbuild would see the package's `type`, and take a unit's whole exports for its default.
      if (kind === "entry-point")
        return { path: path.startsWith("/") ? path : fileURLToPath(import.meta.resolve(path)) };
      if (path.endsWith("/profiles/npm.json")) return { path: resolve(support) };
      if (path in replaced) return { path: replaced[path], external: true };
      if (isBuiltin(path)) return { path: `node:${path.replace("node:", "")}`, external: true };
      if (packages.includes(path)) return { path, external: true };
      if (!importer.startsWith(src) || !path.startsWith(".")) return undefined;
      return { path: relative(src, resolve(resolveDir, path)).replace(/\.ts$/, ""), external: true };
    });
  },
};

/** @param {string} name @param {string} entry */
async function write(name, entry) {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    format: "cjs",
    target: "es2023",
    minifySyntax: true,
    minifyWhitespace: true,
    legalComments: "none",
    define: {
      "import.meta.url": JSON.stringify(`file:///dsh/${name}/lib/index.js`),
      global: "globalThis",
      // core-js adds a random number to its private keys, and a plugin that asks for one can't be dormant.
      ...(name === "web/url" && { "Math.random": "Number" }),
    },
    plugins: [units],
    write: false,
  });
  const text = `export default function (module, exports, require) {${outputFiles[0].text}}`;
  writeFileSync(join(out, encodeURIComponent(name)), text);
}

mkdirSync(out, { recursive: true });
await Promise.all([
  ...sources.map((file) => write(file.replace(/\.ts$/, ""), join(src, file))),
  ...packages.map((name) => write(name, name)),
]);
