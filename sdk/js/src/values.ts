// Converts between plain values and the engine's, going by a table of the world's types.

export type Shape =
  | { kind: "list" | "option"; item: number }
  | { kind: "tuple"; items: number[] }
  | { kind: "record"; members: Record<string, number> }
  | { kind: "variant"; members: Record<string, number | null> }
  | { kind: "flags"; names: string[] }
  | { kind: "bool" | "string" | "char" | "enum" | "bytes" | "handle" | "u64" | "s64" | "u32" };

type Fields = Record<string, unknown>;

export const shapes: Shape[] = [];

export const camelCase = (name: string): string => name.replace(/-(.)/g, (_, first: string) => first.toUpperCase());

function mapFields(members: Record<string, number>, convert: (name: string, type: number) => unknown): Fields {
  return Object.fromEntries(
    Object.keys(members).map((name) => [camelCase(name), convert(camelCase(name), members[name])]),
  );
}

/** A case becomes its name or an object with that one key, and every integer a number. */
export function lift(value: unknown, type: number | null): unknown {
  if (type === null) return undefined;
  const shape = shapes[type];
  switch (shape.kind) {
    case "u64":
    case "s64":
      return Number(value);
    case "option":
      return value === null || value === undefined ? null : lift(value, shape.item);
    case "list":
      return Array.from(value as unknown[], (item) => lift(item, shape.item));
    case "tuple":
      return shape.items.map((item, at) => lift((value as unknown[])[at], item));
    case "record":
      return mapFields(shape.members, (name, field) => lift((value as Fields)[name], field));
    case "variant": {
      const { tag, val } = value as { tag: string; val: unknown };
      return shape.members[tag] === null ? tag : { [tag]: lift(val, shape.members[tag]) };
    }
    case "flags":
      return shape.names.filter((name) => (value as Fields)[camelCase(name)]);
    default:
      return value;
  }
}

/** The reverse of `lift`. It checks what it can, since a wrong value would end the whole instance. */
export function lower(value: unknown, type: number | null, path: string): unknown {
  if (type === null) return undefined;
  const shape = shapes[type];
  const expect = (holds: boolean, what: string): unknown => {
    if (!holds) throw new TypeError(`${path} must be ${what}, not ${JSON.stringify(value)}`);
    return value;
  };
  const items = (): unknown[] => (expect(Array.isArray(value ?? []), "an array") as unknown[] | undefined) ?? [];
  switch (shape.kind) {
    case "u64":
    case "s64":
      return BigInt(expect(Number.isInteger(value), "an integer") as number);
    case "bool":
      return expect(typeof (value ?? false) === "boolean", "a boolean") ?? false;
    case "string":
    case "char":
    case "enum":
      return (expect(typeof value === "string", "a string") as string).toWellFormed();
    case "bytes":
      return value instanceof Uint8Array ? value : Uint8Array.from(items() as number[]);
    case "handle":
      return expect(typeof value === "object" && value !== null, "a handle");
    case "option":
      return value === null || value === undefined ? null : lower(value, shape.item, path);
    case "list":
      return items().map((item, at) => lower(item, shape.item, `${path}[${at}]`));
    case "tuple":
      return shape.items.map((item, at) => lower(items()[at], item, `${path}[${at}]`));
    case "record": {
      const names = Object.keys(shape.members).map(camelCase);
      const isObject = typeof value === "object" && value !== null;
      expect(isObject && Object.keys(value).every((name) => names.includes(name)), `an object of ${names.join(", ")}`);
      return mapFields(shape.members, (name, field) => lower((value as Fields)[name], field, `${path}.${name}`));
    }
    case "variant": {
      const [tag, payload] = typeof value === "string" ? [value] : (Object.entries(value ?? {})[0] ?? [""]);
      expect(Object.hasOwn(shape.members, tag), `one of ${Object.keys(shape.members).join(", ")}`);
      return { tag, val: lower(payload, shape.members[tag], `${path}.${tag}`) };
    }
    case "flags":
      return Object.fromEntries(shape.names.map((name) => [camelCase(name), items().includes(name)]));
    default:
      return expect(typeof value === "number", "a number");
  }
}

// The engine has no TextEncoder, and these two functions do the same for well-formed text.
export function encode(content: string | Uint8Array): Uint8Array {
  if (typeof content !== "string") return content;
  return Uint8Array.from(unescape(encodeURIComponent(content.toWellFormed())), (byte) => byte.charCodeAt(0));
}

export function decode(bytes: Uint8Array): string {
  let latin = "";
  for (let at = 0; at < bytes.length; at += 8192) latin += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return decodeURIComponent(escape(latin));
}
