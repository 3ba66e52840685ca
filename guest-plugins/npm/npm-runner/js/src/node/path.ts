import path from "path-browserify";
import { cwd } from "../boot.ts";
import { stub } from "../builtins.ts";

const { isAbsolute, resolve } = path;
// The polyfill would load `process` for the working folder.
path.resolve = (...parts: string[]): string => resolve(parts.some(isAbsolute) ? "/" : cwd(), ...parts);
path.toNamespacedPath = (same: string): string => same;
path.win32 = stub("path.win32");

export default path;
