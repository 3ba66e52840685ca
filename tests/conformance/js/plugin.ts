import { PluginError, defineConfig, on, provide, section, t, tool } from "dsh";

const config = defineConfig({ greeting: t.string(), marks: t.integer().default(0) });
const heard: string[] = [];
section("probe", () => `The greeting is ${config.greeting}.`);

const parameters = { name: t.string("Whom to greet."), loudly: t.boolean().optional() };
tool("greet", { description: "Greets someone.", parameters }, ({ name, loudly }) => {
  return `${config.greeting}, ${name}${"!".repeat(loudly ? config.marks : 0)}`;
});

provide("acme:probe/mirror", {
  reflect(sample) {
    if (!sample.text) throw new PluginError("EMPTY", "there is no text");
    return { ...sample, count: sample.count + 1 };
  },
});

tool("reflect", { description: "", parameters: { text: t.string() } }, ({ text }, cx) =>
  cx.use("acme:probe/mirror").reflect({
    ...{ text, count: 2 ** 40, small: -3, ratio: 0.25, flag: true, letter: "中" },
    color: "dark-blue",
    rights: ["read", "run"],
    figures: ["point", { square: 1.5 }, { "name-tag": "x" }],
    pair: [7, "b"],
  }),
);

tool("owner", { description: "", parameters: { tool: t.string() } }, async ({ tool }, cx) => {
  return new Map(await cx.use("tools/catalog").owners()).get(tool);
});

tool("yaml", { description: "", parameters: { text: t.string() } }, ({ text }, cx) =>
  cx.use("host/yaml").parse(text, "text"),
);

on("acme:probe/notice", (event) => void heard.push(event));
on("acme:probe/gather", (event) => void heard.push(event));
on("acme:probe/vote", () => {});
on("acme:probe/vote", (event) => `voted ${event}`);
on("acme:probe/veto", (event) => `vetoed ${event}`);
on("acme:probe/shape", async (event, _, next) => `(${await next(`${event}+`)})`);
on("tools/pre-execute", (call, _, next) => (call.name === "bash" ? { deny: "no shell" } : next(call)));

tool("events", { description: "" }, async (_, cx) => {
  await cx.dispatch("acme:probe/notice", "a");
  await cx.dispatch("acme:probe/gather", "b");
  const [vote, veto] = [await cx.dispatch("acme:probe/vote", "c"), await cx.dispatch("acme:probe/veto", "d")];
  const shape = await cx.dispatch("acme:probe/shape", "e", { default: (event) => `default ${event}` });
  return `${heard.join("")}; ${vote}; ${veto}; ${shape}`;
});

tool("post", { description: "", parameters: { url: t.string(), body: t.string() } }, async ({ url, body }, cx) => {
  const response = await cx.fetch(url, { method: "POST", headers: { "x-probe": "yes" }, body });
  return `${response.status} ${response.text()}`;
});

tool(
  "copy",
  { description: "", parameters: { source: t.string(), target: t.string() } },
  async ({ source, target }, cx) => {
    await cx.writeFile(target, `${await cx.readText(source)}!`);
    return "copied";
  },
);

tool("note", { description: "", parameters: { text: t.string() } }, async ({ text }, cx) => {
  await cx.append("probe/note", { text });
  return "noted";
});

function explode(reason: string): never {
  throw new RangeError(`as asked: ${reason}`);
}

tool("crash", { description: "", parameters: { reason: t.string() } }, ({ reason }) => explode(reason));
