// Plugins with panels, routes, a store, timers, a watch and WebSockets: from our SDKs, and as the reference has them.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { WebSocketServer } from "ws";
import { DSH, expect, TESTS } from "./support/user";
import { press, serve, test, visit } from "./support/web";

const SECRET = "secret-77c1a9";

async function startServer() {
  const targets = [];
  const server = createServer((request, response) => request.url.startsWith("/stall") || response.end(request.url));
  new WebSocketServer({ server }).on("connection", (socket, request) => {
    targets.push(request.url);
    socket.on("message", (data) => socket.send(`${data} at ${request.url}`));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { origin: `http://127.0.0.1:${server.address().port}`, targets };
}

for (const [language, source] of [
  ["js", "plugin.ts"],
  ["python", "plugin.py"],
]) {
  test(`a plugin in ${language} has a panel, a route and a settings form, and works in the background`, async ({
    page,
    user,
  }) => {
    test.slow();
    const [project, file] = [join(user.root, "board"), user.write("watched.txt", "1")];
    const { origin, targets } = await startServer();
    for (const name of ["plugin.yml", source]) cpSync(join(TESTS, "clients/board", name), join(project, name));
    user.write(join(project, "plugin.yml"), `${user.read(join(project, "plugin.yml"))}language: ${language}\n`);
    execFileSync(DSH, ["plugin", "build", project], { env: { ...process.env, DSH_HOME: user.home } });
    user.env.BOARD_KEY = SECRET;
    const grants = {
      call: ["ui/extensions"],
      fs: [
        { path: file, access: "read" },
        { path: dirname(user.write("box/old", "")), access: "write" },
      ],
      http: [{ origin, secret: { name: "BOARD_KEY", query: "key" } }],
    };
    const config = { file, server: origin };
    user.patch([{ insert: [{ id: "board", name: join(project, "plugin.wasm"), settings: "board", config, grants }] }]);
    const { link, headers } = await visit(page, user);

    const url = `${link.origin}/api/plugins/board`;
    const ask = (target: string, init = {}) => fetch(`${url}${target}`, { headers, ...init });
    const state = async () => (await ask("/state?a=%20")).json();
    expect((await ask("/state")).status).toBe(201);
    expect((await fetch(`${url}/state`)).status).toBe(401);
    expect((await fetch(`${url}s/state`, { headers })).status).toBe(404);
    expect(await state()).toMatchObject({ target: "/state?a=%20", changes: 0 });
    expect(Object.keys((await state()).headers)).not.toContain("authorization");
    await expect.poll(async () => (await state()).ticks).toBeGreaterThan(2);
    user.write(file, "22");
    await expect.poll(async () => (await state()).changes).toBeGreaterThan(0);
    const box = dirname(user.write("box/gone", ""));
    await ask("/tidy", { method: "POST", body: box });
    await expect.poll(() => readdirSync(box)).toEqual(["new"]);
    const masked = `key=${"*".repeat(SECRET.length)}`;
    expect(await (await ask("/echo", { method: "POST", body: "pïng" })).text()).toBe(`pïng at /?${masked}`);
    expect(targets).toEqual([`/?key=${SECRET}`]);
    const globals = language === "js" && (await (await ask("/globals")).json());
    if (globals) {
      expect(globals).toMatchObject({
        aborted: "AbortError",
        url: "https://example.com/%C3%BC?q=a%20b",
        digest: [0x4a, 0x99, 0x55, 0x7e],
        text: "é",
        fetched: `/hello?${masked}`,
      });
    }

    await page.getByRole("link", { name: "Board" }).click();
    await page.getByRole("textbox", { name: "text" }).fill("<i>milk");
    await page.getByRole("spinbutton", { name: "stars" }).fill("3");
    await press(page, "Add");
    await expect(page.locator(".panel td")).toHaveText(["note/<i>milk", "3"]);

    // Saving restarts the plugin, so what it shows afterwards has come from its store.
    await page.getByRole("link", { name: "Settings" }).click();
    await page.getByRole("group", { name: "board", exact: true }).getByRole("button", { name: "Change" }).click();
    await page.getByRole("textbox", { name: "heading" }).fill("Shopping");
    await press(page, "Save");
    await expect(page.getByRole("dialog")).toBeHidden();
    await page.getByRole("link", { name: "Board" }).click();
    await expect(page.locator(".panel")).toContainText(/Shopping.*note\/<i>milk/);
    await press(page, "Clear");
    await expect(page.locator(".panel td")).toHaveCount(0);
    if (globals) expect((await (await ask("/globals")).json()).random[0]).not.toBe(globals.random[0]);
  });
}

const RELAY = `
export const inject = ["webServer"];
export function apply(ctx, { server }) {
  const answer = (text) => (request, response) => response.end(\`\${text} \${request.url}\`);
  ctx.webServer.register({ kind: "prefix", path: "/a", handler: answer("short") });
  ctx.webServer.register({ kind: "prefix", path: "/a/b", handler: answer("long") });
  ctx.webServer.register({ kind: "exact", path: "/gone", handler: answer("gone") })();
  ctx.webServer.register({ kind: "exact", path: "/relay", async handler(request, response) {
    const [body] = await request.toArray();
    const socket = new WebSocket(\`\${server}/?key=\${process.env.RELAY_KEY}\`);
    socket.onopen = () => socket.send(String(body));
    socket.onmessage = ({ data }) => (response.writeHead(201, { "Content-Type": "text/csv" }).write(data), socket.close());
    socket.onclose = ({ code }) => response.end(\`,\${code}\`);
  } });
}`;

test("a plugin of the reference has routes and a WebSocket", async ({ user }) => {
  const { origin, targets } = await startServer();
  user.env.RELAY_KEY = SECRET;
  const grants = { call: ["ui/extensions"], http: [{ origin, secret: { name: "RELAY_KEY", query: "key" } }] };
  const name = user.write(join(user.home, "relay.mjs"), RELAY);
  user.patch([{ insert: [{ id: "relay", name, config: { server: origin.replace("http", "ws") }, grants }] }]);
  const { link, headers } = await serve(user);
  const ask = (target: string, init = {}) => fetch(`${link.origin}/api/plugins/relay${target}`, { headers, ...init });

  expect(await (await ask("/a/bc?x=1")).text()).toBe("short /a/bc?x=1");
  expect(await (await ask("/a/b/c")).text()).toBe("long /a/b/c");
  expect((await ask("/gone")).status).toBe(404);
  const relayed = await ask("/relay", { method: "POST", body: "pïng" });
  expect([relayed.status, relayed.headers.get("content-type")]).toEqual([201, "text/csv"]);
  expect(await relayed.text()).toBe(`pïng at /?key=${"*".repeat(SECRET.length)},1000`);
  expect(targets).toEqual([`/?key=${SECRET}`]);
});
