import { type Context, connect, defineConfig, onStart, panel, route, store, t, watch } from "dsh";

const config = defineConfig({ heading: t.string().default("Notes"), file: t.string(), server: t.string() });
const counts = { ticks: 0, changes: 0 };

let own: Context;

onStart(async (cx) => {
  own = cx;
  setInterval(() => counts.ticks++, 10);
  await watch(config.file, () => counts.changes++);
});

panel("Board", async (action) => {
  if (action?.name === "add") await store.set(`note/${action.values.text}`, action.values.stars);
  if (action?.name === "clear") for (const key of await store.keys("note/")) await store.remove(key);
  const rows = [];
  for (const key of await store.keys("note/")) rows.push([key, await store.get(key)]);
  const schema = { properties: { text: { type: "string" }, stars: { type: "integer" } } };
  return [
    { type: "text", text: config.heading },
    { type: "table", columns: ["Note", "Stars"], rows },
    { type: "form", label: "Add", action: "add", schema, values: { stars: 1 } },
    { type: "buttons", buttons: [{ label: "Clear", action: "clear" }] },
  ];
});

async function globals() {
  const stop = new AbortController();
  setTimeout(() => stop.abort(), 10);
  const aborted = await fetch(`${config.server}/stall`, { signal: stop.signal }).catch((error) => error.name);
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode("é"));
  return {
    aborted,
    url: new URL("../ü?q=a b", "https://EXAMPLE.com/x/y").href,
    digest: [...new Uint8Array(digest)].slice(0, 4),
    text: new TextDecoder().decode(new Uint8Array([0xc3, 0xa9])),
    fetched: await (await fetch(`${config.server}/hello`)).text(),
    random: [Math.random(), crypto.randomUUID()],
  };
}

route(async ({ target, headers, body }) => {
  if (target === "/globals") return { body: JSON.stringify(await globals()) };
  // A request's own context may not write.
  if (target === "/tidy") await own.renameFile(`${body}/old`, `${body}/new`).then(() => own.removeFile(`${body}/gone`));
  if (target !== "/echo") return { status: 201, body: JSON.stringify({ ...counts, target, headers }) };
  const socket = await connect(config.server.replace("http", "ws"));
  await socket.send(body);
  const answer = await socket.receive();
  socket.close();
  return { body: answer };
});
