({ call }) => {
  class ToolCallError extends Error {}
  ToolCallError.prototype.name = "ToolCallError";

  const tool = (toolName) => (args = {}) =>
    call(toolName, args).catch((error) => {
      throw Object.assign(Object.setPrototypeOf(error, ToolCallError.prototype), { toolName });
    });
  const known = Object.fromEntries(TOOL_NAMES.map((name) => [name, tool(name)]));

  // A wrong name reaches the pipeline too, whose answer lists the right ones.
  const isGuess = (name) => typeof name === "string" && !(name in known) && name !== "then" && name !== "toJSON";
  const tools = new Proxy(known, { get: (_, name) => (isGuess(name) ? tool(name) : known[name]) });
  return { tools, ToolCallError };
}
