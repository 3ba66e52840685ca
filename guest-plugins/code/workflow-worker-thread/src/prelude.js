({ call, callNow }) => {
  const { args, maxItems } = callNow("setup");
  let currentPhase;

  // `misuse` ends the run from outside, so the script can't catch it and go on.
  const misuse = (message) => callNow("misuse", message);
  const requireString = (name, value) => (typeof value === "string" ? value : misuse(`${name}() takes a string`));
  function requireArray(name, items) {
    if (!Array.isArray(items)) misuse(`${name}() takes an array`);
    if (items.length > maxItems) callNow("too-many", `${name}() got ${items.length} items, and takes ${maxItems}`);
    return items;
  }
  function requireFunctions(name, items) {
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
      call("agent", { prompt, options, phase: currentPhase }).catch((error) => misuse(error.message)),
    parallel: (thunks) => Promise.all(requireFunctions("parallel", requireArray("parallel", thunks)).map(orNull)),
    pipeline(items, ...stages) {
      if (requireFunctions("pipeline", stages).length === 0) misuse("pipeline() takes at least one stage");
      const runStages = async (item, index) => {
        let value = item;
        for (const stage of stages) value = await stage(value, item, index);
        return value;
      };
      return Promise.all(requireArray("pipeline", items).map((item, index) => orNull(() => runStages(item, index))));
    },
    phase(title) {
      callNow("phase", (currentPhase = requireString("phase", title)));
    },
    log(message) {
      console.log(requireString("log", message));
      callNow("log", message);
    },
  };
}
