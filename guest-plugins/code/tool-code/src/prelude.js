({ call }) => {
  class ToolCallError extends Error {}
  ToolCallError.prototype.name = "ToolCallError";

  const tool = (toolName) => (args = {}) =>
    call(toolName, args).catch((error) => {
      throw Object.assign(Object.setPrototypeOf(error, ToolCallError.prototype), { toolName });
    });
  const known = Object.fromEntries(TOOL_NAMES.map((name) => [name, tool(name)]));

  // An unknown name is sent to the tool pipeline too, because its error lists the valid names.
  const isUnknownTool = (name) => typeof name === "string" && !(name in known) && name !== "then" && name !== "toJSON";
  const tools = new Proxy(known, { get: (_, name) => (isUnknownTool(name) ? tool(name) : known[name]) });
  return { tools, ToolCallError };
}
