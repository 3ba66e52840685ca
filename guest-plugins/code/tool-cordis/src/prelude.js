({ call }) => {
  const bodies = new Map();
  const definitions = [];
  const ctx = {
    tool({ name, description = "", parameters = { type: "object" } }, body) {
      if (typeof body !== "function") throw new TypeError("ctx.tool takes a definition and then a function");
      bodies.set(name, body);
      definitions.push({ name, description, parameters });
    },
  };

  async function answer({ id, tool, args }) {
    const caller = (_, name) => (name === "then" ? undefined : (args = {}) => call("call", { id, name, args }));
    try {
      await call("answer", { id, value: (await bodies.get(tool)(args, new Proxy({}, { get: caller }))) ?? null });
    } catch (error) {
      await call("answer", { id, error: String(error) });
    }
  }

  async function __serve() {
    await call("ready", definitions);
    for (;;) answer(await call("next"));
  }
  return { ctx, __serve };
}
