({ call, callNow }) => {
  const { args, maxItems } = callNow("setup");
  let current;

  // `misuse` ends the run from outside, so the script can't catch it and go on.
  const misuse = (message) => callNow("misuse", message);
  const text = (name, value) => (typeof value === "string" ? value : misuse(`${name}() takes a string`));
  function list(name, items) {
    if (!Array.isArray(items)) misuse(`${name}() takes an array`);
    if (items.length > maxItems) callNow("too-many", `${name}() got ${items.length} items, and takes ${maxItems}`);
    return items;
  }
  function functions(name, items) {
    if (items.some((item) => typeof item !== "function")) misuse(`${name}() takes functions, such as () => agent("…")`);
    return items;
  }
  async function orNull(work) {
    try {
      return await work();
    } catch (error) {
      console.log("An item threw, and is null:", error);
      return null;
    }
  }

  return {
    args,
    agent: (prompt, options = {}) =>
      call("agent", { prompt, options, phase: current }).catch((error) => misuse(error.message)),
    parallel: (thunks) => Promise.all(functions("parallel", list("parallel", thunks)).map(orNull)),
    pipeline(items, ...stages) {
      if (functions("pipeline", stages).length === 0) misuse("pipeline() takes at least one stage");
      const flow = async (item, index) => {
        let value = item;
        for (const stage of stages) value = await stage(value, item, index);
        return value;
      };
      return Promise.all(list("pipeline", items).map((item, index) => orNull(() => flow(item, index))));
    },
    phase(title) {
      callNow("phase", (current = text("phase", title)));
    },
    log(message) {
      console.log(text("log", message));
      callNow("log", message);
    },
  };
}
