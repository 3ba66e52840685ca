/** Parses a field that crosses as JSON text, such as an `extra`. An absent one has no keys. */
export const fieldsOf = <T extends object>(json?: string | null): Partial<T> => JSON.parse(json ?? "{}") as Partial<T>;
