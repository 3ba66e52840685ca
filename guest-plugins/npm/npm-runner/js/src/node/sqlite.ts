// A database lives in memory, and its file is replaced whole after each change, unless another process has changed it.
import { native } from "../boot.ts";
import * as disk from "../disk.ts";
import { block } from "../host.ts";
import type { Loose, SqlResult, SqlValue } from "../native.d.ts";
import { coded, unsupported } from "../report.ts";
import type { Handle } from "../wit.d.ts";

/** How often a statement is run again because another process wrote first. */
const RETRIES = 20;

class Connection {
  readonly handle: Handle<"database"> = native.sqlOpen();
  /** The version of the file that is in memory. */
  #version?: string;

  constructor(
    readonly path: string | undefined,
    readonly isReadOnly: boolean,
  ) {
    if (path && isReadOnly) disk.existing(path, true, "open");
    else if (path && !disk.find(path)) disk.append(path, new Uint8Array());
    if (path && disk.find(path) && this.#hasLog())
      throw coded(
        "ERR_SQLITE_ERROR",
        `${path} is in use by another program, or was not closed: it has a write-ahead log`,
      );
    this.#refresh();
  }

  #hasLog(): boolean {
    try {
      return (disk.find(`${this.path}-wal`)?.size ?? 0) > 0;
    } catch {
      return false;
    }
  }

  #refresh(): void {
    const { path } = this;
    if (!path || (disk.find(path)?.version ?? "") === this.#version) return;
    const part =
      disk.find(path) &&
      disk.attempt("open", path, (cx) => block("host/files.read", cx, path, 0, Number.MAX_SAFE_INTEGER));
    native.sqlLoad(this.handle, part?.bytes ?? new Uint8Array());
    this.#version = part?.info.version ?? "";
  }

  #save(): void {
    const [{ path }, version] = [this, this.#version];
    const image = path && native.sqlChanged(this.handle);
    if (!image) return;
    // If the write fails, the next statement starts again from the file.
    this.#version = undefined;
    if (this.isReadOnly) throw coded("ERR_SQLITE_ERROR", "attempt to write a readonly database");
    const expect = version ? ({ tag: "version", val: version } as const) : ({ tag: "absent" } as const);
    this.#version = disk.attempt("write", path, (cx) => block("host/files.write", cx, path, image, expect)).version;
  }

  run<T>(work: () => T): T {
    const wasInTransaction = native.sqlInTransaction(this.handle);
    for (let attempt = 0; ; attempt++) {
      if (!wasInTransaction) this.#refresh();
      try {
        try {
          return work();
        } finally {
          this.#save();
        }
      } catch (error: Loose) {
        if (error.code !== "EBUSY" && error.code !== "EEXIST") throw error;
        if (wasInTransaction || attempt === RETRIES)
          throw coded("ERR_SQLITE_ERROR", "database is locked", { errcode: 5 });
      }
    }
  }
}

class StatementSync {
  readonly #connection: () => Connection;
  readonly #names: (string | undefined)[];
  #readsBigInts = false;

  constructor(
    connection: () => Connection,
    readonly sourceSQL: string,
  ) {
    this.#connection = connection;
    this.#names = connection().run(() => native.sqlParameters(connection().handle, sourceSQL));
  }

  #execute(args: Loose[]): SqlResult {
    const named = typeof args[0] === "object" && args[0] !== null && !ArrayBuffer.isView(args[0]) ? args.shift() : {};
    const values = this.#names.map((name): SqlValue => {
      const isNamed = name !== undefined && !name.startsWith("?");
      const value = isNamed ? (named[name] ?? named[name.slice(1)] ?? null) : args.length > 0 ? args.shift() : null;
      if (value === null || value instanceof Uint8Array || ["number", "bigint", "string"].includes(typeof value))
        return value;
      throw coded("ERR_INVALID_ARG_TYPE", `a value of type ${typeof value} can't be bound to an SQLite parameter`);
    });
    if (args.length > 0) throw coded("ERR_SQLITE_ERROR", "column index out of range");
    const connection = this.#connection();
    return connection.run(() => native.sqlRun(connection.handle, this.sourceSQL, values));
  }

  #read(value: SqlValue): SqlValue {
    if (typeof value !== "bigint" || this.#readsBigInts) return value;
    if (!Number.isSafeInteger(Number(value)))
      throw coded("ERR_OUT_OF_RANGE", `${value} is too large for a JavaScript number`);
    return Number(value);
  }

  all(...args: unknown[]): object[] {
    const { columns, rows } = this.#execute(args);
    return rows.map((row) => Object.fromEntries(row.map((value, index) => [columns[index], this.#read(value)])));
  }

  get(...args: unknown[]): object | undefined {
    return this.all(...args)[0];
  }

  iterate(...args: unknown[]): Iterator<object> {
    return this.all(...args).values();
  }

  run(...args: unknown[]): object {
    const { changes, lastInsertRowid } = this.#execute(args);
    return { changes: this.#read(BigInt(changes)), lastInsertRowid: this.#read(lastInsertRowid) };
  }

  setReadBigInts(reads: boolean): void {
    this.#readsBigInts = reads;
  }
}

class DatabaseSync {
  #open?: Connection;
  readonly #path?: string;
  readonly #options: Loose;

  constructor(path: unknown, options: Loose = {}) {
    [this.#path, this.#options] = [path === ":memory:" || path === "" ? undefined : disk.toPath(path), options];
    if (options.open !== false) this.open();
  }

  readonly #connection = (): Connection => {
    if (!this.#open) throw coded("ERR_INVALID_STATE", "database is not open");
    return this.#open;
  };

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  get isTransaction(): boolean {
    return native.sqlInTransaction(this.#connection().handle);
  }

  open(): void {
    this.#open = new Connection(this.#path, Boolean(this.#options.readOnly));
    if (this.#options.enableForeignKeyConstraints !== false) this.exec("PRAGMA foreign_keys = ON");
  }

  close(): void {
    native.drop(this.#connection().handle);
    this.#open = undefined;
  }

  exec(sql: string): void {
    const connection = this.#connection();
    connection.run(() => native.sqlExec(connection.handle, sql));
  }

  prepare(sql: string): StatementSync {
    return new StatementSync(this.#connection, sql);
  }
}
for (const name of ["aggregate", "createSession", "function", "loadExtension"]) {
  (DatabaseSync.prototype as Loose)[name] = (): never => {
    throw unsupported(`DatabaseSync.${name}`);
  };
}

export default { DatabaseSync, StatementSync };
