// Gives a program its globals and starts it. host.rs defines `host`, and interpreter.rs uses the returned object.
(host, prelude, program) => {
  "use strict";
  const { parse, stringify } = JSON;
  const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

  // Rejects the values that JSON.stringify would silently turn into null or {}.
  function strictReplacer(key, value) {
    const type = typeof value;
    if (type === "string") return value.toWellFormed();
    if (type === "number" ? Number.isFinite(value) : type === "boolean" || value == null) return value;
    if (Array.isArray(value) || tagOf(value) === "Object") return value;
    const what = type === "number" ? value : `of type ${tagOf(value)}`;
    throw new TypeError(`${key ? `\`${key}\`` : "it"} is ${what}${value.then ? "; await it" : ""}`);
  }

  function show(value) {
    if (typeof value === "string") return value;
    if (value instanceof Error) return `${value.name}: ${value.message}`;
    try {
      return stringify(value, strictReplacer) ?? "undefined";
    } catch {
      return host.inspect(value);
    }
  }

  function log(...values) {
    if (typeof values[0] === "string" && values.length > 1 && values[0].includes("%")) {
      values[0] = values[0].replace(/%[sdifjoO]/g, (mark) => (values.length > 1 ? show(values.splice(1, 1)[0]) : mark));
    }
    host.log(values.map(show).join(" "));
  }

  function encode(name, value) {
    try {
      return stringify(value ?? null, strictReplacer);
    } catch (error) {
      throw new TypeError(`the arguments for ${name} are not JSON: ${error.message}`);
    }
  }

  function decode([text, code], error) {
    if (code === undefined) return parse(text);
    throw Object.assign(error, { message: text, code });
  }

  const pending = new Map();
  let lastId = 0;
  async function call(name, value) {
    // The error is created before the await, so that its stack trace shows the program's line.
    const error = new Error();
    const id = ++lastId;
    host.request(id, name, encode(name, value));
    return decode(await new Promise((resolve) => pending.set(id, resolve)), error);
  }
  const callNow = (name, value) => decode(host.callNow(name, encode(name, value)), new Error());

  const console = { assert: (condition, ...values) => condition || log("Assertion failed:", ...values) };
  for (const level of ["log", "info", "warn", "error", "debug", "trace", "dir", "table"]) console[level] = log;
  Object.assign(globalThis, { console }, prelude({ call, callNow }));

  let outcome;
  function end(result) {
    if (pending.size > 0) log(`[Calls that were still open, and so were cancelled: ${pending.size}]`);
    outcome = result;
  }
  function onReturn(value) {
    try {
      end({ text: stringify(value, strictReplacer) });
    } catch (error) {
      end({ kind: "invalid-output", text: `the returned value is not JSON: ${error?.message}` });
    }
  }
  const onThrow = (error) => end({ kind: "exception", text: show(error), trace: error?.stack });
  const { main, line } = program(host.countIteration);
  main().then(onReturn, onThrow);

  return {
    line,
    outcome: () => outcome,
    settle(id, answer) {
      pending.get(id)(answer);
      pending.delete(id);
    },
  };
}
