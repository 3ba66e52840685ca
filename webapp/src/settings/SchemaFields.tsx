// The fields of a form, from the JSON Schema of an object.
import { list, record, text } from "../cards/card";

type Values = Record<string, unknown>;

const propertiesOf = (schema: unknown) =>
  Object.entries(record(record(schema).properties)).map(([name, property]) => [name, record(property)] as const);

/** An optional field lists `null` beside its type. */
const typeOf = (property: Values) => [property.type].flat().find((type) => type !== "null");

const choicesOf = (property: Values) => (typeOf(property) === "boolean" ? [true, false] : list(property.enum));

export const hasFields = (schema: unknown): boolean => propertiesOf(schema).length > 0;

export function SchemaFields({ schema, values }: { schema: unknown; values: Values }) {
  return propertiesOf(schema).map(([name, property]) => {
    const [type, choices] = [typeOf(property), choicesOf(property)];
    const field = { name, defaultValue: text(values[name]), "aria-label": text(property.title) || name };
    const placeholder = text(property.default);
    return (
      <label key={name}>
        {field["aria-label"]}
        {choices.length ? (
          <select {...field}>
            <option value="">{placeholder && `(${placeholder})`}</option>
            {choices.map((choice, index) => (
              <option key={index}>{text(choice)}</option>
            ))}
          </select>
        ) : type === "number" || type === "integer" ? (
          <input {...field} type="number" step={type === "integer" ? 1 : "any"} placeholder={placeholder} />
        ) : (
          <textarea {...field} rows={type === "string" ? 1 : 3} spellCheck={false} placeholder={placeholder} />
        )}
        <small>{text(property.description)}</small>
      </label>
    );
  });
}

/** `values` with what was typed into the fields. An empty field leaves its key out. */
export function filledIn(schema: unknown, values: Values, typed: Record<string, unknown>): Values {
  const read = (name: string, property: Values): unknown => {
    const given = text(typed[name]);
    if (given === text(values[name])) return values[name];
    if (!given) return undefined;
    if (choicesOf(property).length) return choicesOf(property).find((choice) => text(choice) === given);
    try {
      return typeOf(property) === "string" ? given : JSON.parse(given);
    } catch (error) {
      if (!typeOf(property)) return given;
      throw new Error(`${name}: ${(error as Error).message}`, { cause: error });
    }
  };
  return { ...values, ...Object.fromEntries(propertiesOf(schema).map(([name, it]) => [name, read(name, it)])) };
}
