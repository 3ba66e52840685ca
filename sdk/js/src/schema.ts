// Schemas that also give TypeScript the type of their values.

export type Json = Record<string, unknown>;

export class Schema<T> {
  declare readonly value: T;

  constructor(
    readonly json: Json,
    readonly isRequired = true,
  ) {}

  optional(): Schema<T | undefined> {
    return new Schema(this.json, false);
  }

  default(value: NonNullable<T>): Schema<NonNullable<T>> {
    return new Schema({ ...this.json, default: value }, false);
  }
}

export type Fields = Record<string, Schema<unknown>>;
export type Infer<F extends Fields> = { [K in keyof F]: F[K]["value"] };

const create = <T>(json: Json, description?: string): Schema<T> => new Schema({ ...json, description });

/** The last argument of each is what the model, or the user, reads about the value. */
export const t = {
  string: (description?: string): Schema<string> => create({ type: "string" }, description),
  number: (description?: string): Schema<number> => create({ type: "number" }, description),
  integer: (description?: string): Schema<number> => create({ type: "integer" }, description),
  boolean: (description?: string): Schema<boolean> => create({ type: "boolean" }, description),
  json: (description?: string): Schema<unknown> => create({}, description),
  oneOf: <const C extends string>(choices: readonly C[], description?: string): Schema<C> =>
    create({ type: "string", enum: choices }, description),
  array: <T>(item: Schema<T>, description?: string): Schema<T[]> =>
    create({ type: "array", items: item.json }, description),
  object<F extends Fields>(fields: F, description?: string): Schema<Infer<F>> {
    const properties = Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, field.json]));
    const required = Object.keys(fields).filter((name) => fields[name].isRequired);
    return create({ type: "object", properties, required, additionalProperties: false }, description);
  },
};

export function withDefaults(schema: Json, given: unknown): unknown {
  const value = given === undefined ? schema.default : given;
  if (Array.isArray(value) && schema.items) return value.map((item) => withDefaults(schema.items as Json, item));
  if (!value || !schema.properties) return value;
  const fields = Object.entries(schema.properties as Record<string, Json>);
  return Object.fromEntries(fields.map(([name, field]) => [name, withDefaults(field, (value as Json)[name])]));
}
