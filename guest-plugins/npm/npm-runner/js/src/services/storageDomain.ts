// The reference's own domains, on the row's key-value store.
import { DomainFacility } from "@deepseek-ai/dsh-storage-domain";
import { StorageError, type KvUnit, type KvUnitDescriptor } from "@deepseek-ai/dsh-storage";
import { native } from "../boot.ts";
import { call } from "../host.ts";
import type { Loose } from "../native.d.ts";

/** A record's key can be longer than the store's, so the store has it under a hash. */
const hashed = (text: string): string =>
  Buffer.from(native.hash("sha256", native.encode(text))!).toString("hex", 0, 16);
const write = (key: string, value: unknown): Promise<void> => call("host/key-value.set", key, JSON.stringify(value));
const read = async (key: string): Promise<Loose> => JSON.parse((await call("host/key-value.get", key)) ?? "null");

async function open({ name, version, tables }: KvUnitDescriptor): Promise<KvUnit> {
  const prefix = hashed(name);
  const keyOf = (table: string, key: string): string => `${prefix}/${hashed(`${table}/${key}`)}`;
  const stored = await read(`${prefix}.version`);
  if (stored === null) await write(`${prefix}.version`, version);
  else if (stored !== version)
    throw new StorageError("version-mismatch", `${name} was stored at version ${stored}, and not ${version}`);
  let last = 0;
  /** Each record's place in its table, which a change to the record keeps. */
  const places = new Map<string, number>();

  return {
    async loadAll() {
      const records = [];
      for (const key of await call("host/key-value.keys", `${prefix}/`)) records.push(await read(key));
      const loaded = Object.fromEntries(tables.map((table) => [table, Object.create(null)]));
      for (const { table, key, value, place } of records.filter(Boolean).sort((a, b) => a.place - b.place)) {
        places.set(keyOf(table, key), (last = place));
        if (table in loaded) loaded[table][key] = value;
      }
      return { tables: loaded, global: await read(`${prefix}.global`) };
    },
    putRecord(table, key, value) {
      const at = keyOf(table, key);
      if (!places.has(at)) places.set(at, ++last);
      return write(at, { table, key, value, place: places.get(at) });
    },
    deleteRecord(table, key) {
      places.delete(keyOf(table, key));
      return call("host/key-value.remove", keyOf(table, key));
    },
    setGlobal: (value) => write(`${prefix}.global`, value),
    async close() {},
  };
}

export default class StorageDomain extends DomainFacility {
  constructor(root: Loose) {
    super(root.extend({ storage: { backend: { get: () => ({ kv: { open } }) } } }), { backend: "dsh" });
    root.provide("storageDomain", this);
  }
}
