import path from "path-browserify";
import { launch } from "../boot.ts";
import { stub } from "../builtins.ts";

const { resolve } = path;
// The polyfill would load `process` for the working folder.
path.resolve = (...parts: string[]): string => resolve(launch.machine.cwd, ...parts);
path.toNamespacedPath = (same: string): string => same;
path.win32 = stub("path.win32");

export default path;
