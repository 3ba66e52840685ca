import { fileURLToPath } from "node:url";
import { isBuiltin } from "../builtins.ts";
import { createRequire } from "../loader.ts";
import { missingModules, modules } from "../support.ts";

export default {
  builtinModules: [...modules, ...missingModules],
  createRequire: (from: string | URL): unknown =>
    createRequire(String(from).startsWith("file:") ? fileURLToPath(from) : String(from)),
  isBuiltin,
};
