// Gives a program its globals and starts it. `host` is in host.rs, and what this returns is used by machine.rs.
(host, prelude, program) => {
  "use strict";
  const { parse, stringify } = JSON;
  const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

  // JSON.stringify would silently turn these into null or {}.
  function checked(key, value) {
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
      return stringify(value, checked) ?? "undefined";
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
      return stringify(value ?? null, checked);
    } catch (error) {
      throw new TypeError(`the arguments for ${name} are not JSON: ${error.message}`);
    }
  }

  function decode([text, code], error) {
    if (code === undefined) return parse(text);
    throw Object.assign(error, { message: text, code });
  }

  const open = new Map();
  let calls = 0;
  async function call(name, value) {
    // Made now, so that its trace shows the program's line.
    const error = new Error();
    const id = ++calls;
    host.request(id, name, encode(name, value));
    return decode(await new Promise((resolve) => open.set(id, resolve)), error);
  }
  const callNow = (name, value) => decode(host.callNow(name, encode(name, value)), new Error());

  const console = { assert: (holds, ...values) => holds || log("Assertion failed:", ...values) };
  for (const level of ["log", "info", "warn", "error", "debug", "trace", "dir", "table"]) console[level] = log;
  Object.assign(globalThis, { console }, prelude({ call, callNow }));

  let ending;
  function end(how) {
    if (open.size > 0) log(`[Calls that were still open, and so were cancelled: ${open.size}]`);
    ending = how;
  }
  function returned(value) {
    try {
      end({ text: stringify(value, checked) });
    } catch (error) {
      end({ kind: "invalid-output", text: `the returned value is not JSON: ${error?.message}` });
    }
  }
  const threw = (error) => end({ kind: "exception", text: show(error), trace: error?.stack });
  const { main, line } = program(host.turn);
  main().then(returned, threw);

  return {
    line,
    ending: () => ending,
    settle(id, answer) {
      open.get(id)(answer);
      open.delete(id);
    },
  };
}
