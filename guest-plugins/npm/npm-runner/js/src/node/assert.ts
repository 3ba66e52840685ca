import { inspect, isDeepStrictEqual } from "node:util";

type Message = string | Error | undefined;

class AssertionError extends Error {
  override name = "AssertionError";
  code = "ERR_ASSERTION";
}

function fail(message: Message = "Failed"): never {
  throw message instanceof Error ? message : new AssertionError(message);
}

function ok(value: unknown, message?: Message): void {
  if (!value) fail(message ?? "The expression evaluated to a falsy value");
}

function comparing(holds: (actual: unknown, expected: unknown) => boolean, relation: string) {
  return (actual: unknown, expected: unknown, message?: Message): void => {
    if (!holds(actual, expected)) fail(message ?? `Expected ${inspect(actual)} ${relation} ${inspect(expected)}`);
  };
}

const strictEqual = comparing(Object.is, "to be");
const notStrictEqual = comparing((actual, expected) => !Object.is(actual, expected), "not to be");
const deepStrictEqual = comparing(isDeepStrictEqual, "to equal");
const shared = { AssertionError, fail, ok, strictEqual, notStrictEqual, deepStrictEqual };
const strict = Object.assign(ok.bind(undefined), shared, {
  equal: strictEqual,
  notEqual: notStrictEqual,
  deepEqual: deepStrictEqual,
});

export default Object.assign(ok.bind(undefined), shared, {
  strict,
  equal: comparing((actual, expected) => actual == expected, "to equal"),
});
