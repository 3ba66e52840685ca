// A scratch user who runs the real binary.
import { test as base } from "@playwright/test";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { Model } from "./model";

export const DSH = process.env.DSH;
export const KEY = "sk-test-5e1f0b";
export const TESTS = resolve(import.meta.dirname, "../..");
/** This folder, and the compile cache in it, is shared with the Rust tests. */
const SCRATCH = resolve(DSH, "../../tmp");

export class User {
  root: string;
  ws: string;
  home: string;
  env: Record<string, string>;
  private children: ChildProcess[] = [];

  constructor(model: Model) {
    mkdirSync(SCRATCH, { recursive: true });
    this.root = realpathSync(mkdtempSync(join(SCRATCH, "client-")));
    [this.ws, this.home] = ["project", "home"].map((name) => mkdirSync(join(this.root, name), { recursive: true }));
    this.env = {
      PATH: process.env.PATH,
      LANG: "C.UTF-8",
      HOME: this.root,
      XDG_CACHE_HOME: join(SCRATCH, "cache"),
      DSH_HOME: this.home,
      DEEPSEEK_API_KEY: KEY,
      DEEPSEEK_BASE_URL: model.url,
      DEEPSEEK_SEARCH_BASE_URL: model.url,
    };
    this.patch([{ id: "session-invariants", disabled: false }]);
  }

  /** Writes a file, relative to the workspace. */
  write(name: string, content: string | Buffer) {
    const path = resolve(this.ws, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  read(name: string) {
    return readFileSync(resolve(this.ws, name), "utf8");
  }

  private patches = [];

  /** Adds to the home's patch, which every profile reads. */
  patch(patches: object[]) {
    this.write(join(this.home, "cordis.patch.yml"), JSON.stringify((this.patches = [...this.patches, ...patches])));
  }

  /** Builds the project in `../plugin`, after `edit` has changed its source, and returns its row. */
  plugin(edit = (source: string) => source) {
    const project = join(this.root, "forecast");
    cpSync(join(TESTS, "clients/plugin"), project, { recursive: true });
    this.write(join(project, "plugin.ts"), edit(this.read(join(project, "plugin.ts"))));
    // The toolchain comes from the real user's cache and registry.
    execFileSync(DSH, ["plugin", "build", project], { env: { ...process.env, DSH_HOME: this.home } });
    return {
      id: "forecast",
      name: join(project, "plugin.wasm"),
      optional: true,
      grants: { provide: ["acme:weather/forecast"], http: [] },
    };
  }

  start(...args: string[]) {
    const child = spawn(DSH, args, { cwd: this.ws, env: this.env });
    this.children.push(child);
    const ended = Promise.all([once(child, "exit"), text(child.stderr)]).then(([[code], err]) => ({ code, err }));
    return Object.assign(child, { ended });
  }

  async run(...args: string[]) {
    const child = this.start(...args);
    child.stdin.end();
    return { out: await text(child.stdout), ...(await child.ended) };
  }

  async cleanUp() {
    this.children.forEach((child) => child.kill());
    const ends = await Promise.all(this.children.map((child) => child.ended));
    rmSync(this.root, { recursive: true, force: true });
    return ends.map(({ err }) => err).join("");
  }
}

export const test = base.extend<{ model: Model; user: User }>({
  model: async ({}, use) => {
    const model = await new Model().start();
    await use(model);
    model.stop();
  },
  user: async ({ model }, use, info) => {
    const user = new User(model);
    await use(user);
    const err = await user.cleanUp();
    if (info.status !== "passed") console.log(err);
    base.expect(err).not.toContain("INVARIANT");
  },
});

export const { expect } = test;
