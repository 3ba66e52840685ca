import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import WebSocket from "ws";
import { call, delta, ending, say } from "./support/model";
import { expect, TESTS } from "./support/user";
import { serve, test } from "./support/web";

/** Sends a request and returns its status. Unlike `fetch`, this can send any header. */
async function status(server, path, headers, body = "{}", method = "POST") {
  const sent = request(server.link.origin + path, { method, headers, agent: false });
  const [response] = await once(sent.end(method === "POST" ? body : undefined), "response");
  sent.destroy();
  return response.statusCode;
}

async function socket(server) {
  const opened = new WebSocket(`ws://${server.link.host}/api/socket?token=${server.token}`);
  await once(opened, "open");
  return opened;
}

async function untilIdle(server, session) {
  for (let page = { lines: "" }; !page.lines.includes('"turn/end"');)
    page = await server.call("ui.sessions/follow", { session, start: page.next });
}

test("a request needs the token, a known host and the same origin", async ({ user }) => {
  const server = await serve(user, "--trusted-host", "box.example");
  const { authorization, ...anonymous } = server.headers;
  const [open, local] = ["/api/llm/providers", "/api/ui.operator/keys"];
  for (const [path, headers, expected] of [
    [open, server.headers, 200],
    [open, anonymous, 401],
    [open, { ...anonymous, authorization: `${authorization}0` }, 401],
    [`${open}?token=${server.token}`, anonymous, 401],
    ["/api/nothing", anonymous, 401],
    [open, { ...server.headers, host: "evil.example" }, 403],
    [open, { ...server.headers, origin: "http://127.0.0.1:9" }, 403],
    [open, { ...server.headers, "sec-fetch-site": "cross-site" }, 403],
    [open, { ...server.headers, host: "box.example", origin: "https://box.example" }, 200],
    [local, { ...server.headers, host: "box.example" }, 403],
    ["/api/settings/all", { ...server.headers, host: "box.example" }, 403],
    [local, server.headers, 200],
    [open, { authorization, "content-type": "text/plain" }, 415],
  ]) {
    expect(await status(server, path, headers), `${path} ${JSON.stringify(headers)}`).toBe(expected);
  }
  for (const [query, options, code] of [
    ["", {}, "401"],
    [`?token=${server.token}`, { origin: "http://evil.example" }, "403"],
  ]) {
    await expect(once(new WebSocket(`ws://${server.link.host}/api/socket${query}`, options), "open")).rejects.toThrow(
      code,
    );
  }
  const page = await fetch(server.link.origin);
  expect(page.headers.get("content-security-policy")).toContain("default-src 'none'; script-src 'self';");
  expect(await page.text()).not.toContain(server.token);
});

test("bad calls and frames get an error, and the server lives on", async ({ user }) => {
  const server = await serve(user);
  for (const [method, body, expected] of [
    ["llm/providers", "{", 400],
    ["llm/providers", '{"args": []}', 400],
    ["llm/open", "{}", 404],
    ["session.store/append", "{}", 404],
  ]) {
    expect(await status(server, `/api/${method}`, server.headers, body), body).toBe(expected);
  }
  expect(await status(server, "/api/llm/providers", { ...server.headers, "content-length": 2 ** 30 })).toBe(413);
  expect(await status(server, "/api/llm/providers", server.headers, "", "GET")).toBe(405);
  await expect(server.call("ui.sessions/create", { cwd: 7 })).rejects.toThrow(/INVALID_ARGS.*cwd: invalid type/);
  await expect(server.call("ui.sessions/create", { cwd: "/", presets: "x" })).rejects.toThrow(
    "unknown field `presets`",
  );
  const raw = connect(server.link.port, "127.0.0.1");
  raw.write("not http\r\n\r\n");
  expect(String(await once(raw, "data"))).toContain("400");

  const ws = await socket(server);
  for (const [frame, code] of [
    ["{", "BAD_REQUEST"],
    ['{"id": 1}', "BAD_REQUEST"],
    ['{"id": 2, "method": "x/y"}', "UNKNOWN_METHOD"],
  ]) {
    ws.send(frame);
    expect(JSON.parse((await once(ws, "message"))[0]).error.code).toBe(code);
  }
  ws.send(Buffer.from("{}"));
  expect((await once(ws, "close"))[0]).toBe(1003);
  // The bytes below are the header of a text frame of 2^40 bytes.
  const other = await socket(server);
  other._socket.write(Buffer.from([0x81, 0xff, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]));
  expect((await once(other, "close"))[0]).toBe(1009);
  expect(await server.call("llm/providers")).not.toEqual([]);
});

test("a plugin's remote service is checked against its WIT, typed and cancelled", async ({ user }) => {
  user.patch([{ insert: [user.plugin()] }]);
  const server = await serve(user);
  const method = (name) => `acme.weather.forecast/${name}`;
  await expect(server.call(method("skyAt"), { place: { city: "Oslo", daysAhead: 256 } })).rejects.toThrow(
    /place: daysAhead: .*u8/,
  );
  const types = await (await fetch(`${server.link.origin}/api/types.ts`, { headers: server.headers })).text();
  expect(types).toContain("args: {place: {city: string; daysAhead?: number | null}};\n    result: string;");

  const [hangUp, ws] = [new AbortController(), await socket(server)];
  const posted = server.post(method("awaitRain"), {}, { signal: hangUp.signal }).catch(() => {});
  [1, 2].forEach((id) => ws.send(JSON.stringify({ id, method: method("awaitRain") })));
  const waiting = expect.poll(() => server.call(method("waiting")));
  await waiting.toBe(3);
  for (const [cancel, left] of [
    [() => hangUp.abort(), 2],
    [() => ws.send('{"id": 1, "cancel": true}'), 1],
    [() => ws.terminate(), 0],
  ]) {
    cancel();
    await waiting.toBe(left);
  }
  await posted;
});

test("the page's types are those of the WIT", async ({ user }) => {
  const server = await serve(user);
  const file = join(TESTS, "../webapp/src/api/types.ts");
  const types = await (await fetch(`${server.link.origin}/api/types.ts`, { headers: server.headers })).text();
  if (process.env.UPDATE_DOCS) writeFileSync(file, types);
  expect(readFileSync(file, "utf8"), "run UPDATE_DOCS=1 ./x clients gateway").toBe(types);
});

test("a client that reads nothing does not hold up the agent", async ({ user, model }) => {
  model.script([...Array(64).fill(delta({ content: "x".repeat(16_000) })), ending()], say("Still here."));
  const server = await serve(user);
  const [session, ws] = [await server.call("ui.sessions/create", { cwd: user.ws }), await socket(server)];
  const prompt = (text) => server.call("ui.sessions/send", { session, text, images: [], steers: false });
  await prompt("flood");
  await untilIdle(server, session);
  ws.pause();
  for (let id = 0; id < 32; id++) ws.send(JSON.stringify({ id, method: "ui.sessions/follow", args: { session } }));
  await prompt("again");
  await expect
    .poll(() =>
      server.call("ui.sessions/writeOut", { session, format: "markdown" }).then((text) => text.includes("Still here.")),
    )
    .toBe(true);
  ws.terminate();
});

test("a browser gets a ticket that works once, and a command finds neither that nor the token", async ({
  user,
  model,
  page,
}) => {
  const [opener, opened] = [
    user.write(
      "../bin/xdg-open",
      `#!/bin/sh\necho "$1" >${user.home}/url.new; mv ${user.home}/url.new ${user.home}/url`,
    ),
    join(user.home, "url"),
  ];
  chmodSync(opener, 0o755);
  Object.assign(user.env, { DISPLAY: ":0", PATH: `${dirname(opener)}:${user.env.PATH}` });
  const server = await serve(user);
  await expect.poll(() => existsSync(opened)).toBe(true);
  const url = new URL(user.read(opened));
  expect(url.href).not.toContain(server.token);
  await page.goto(url.href);
  await expect(page.getByRole("navigation")).toBeVisible();
  expect(await status(server, "/ticket", {}, url.hash.replace("#ticket=", ""))).toBe(401);

  model.script(
    call("bash", { command: 'env; cat /proc/*/cmdline /proc/*/environ | tr "\\0" " "; grep -rs "" "$DSH_HOME"; true' }),
    say("None."),
  );
  const session = await server.call("ui.sessions/create", { cwd: user.ws });
  await server.call("ui.sessions/send", { session, text: "look", images: [], steers: false });
  await untilIdle(server, session);
  expect(model.texts("tool")[0]).toContain(`DSH_WEB_URL=${server.link.origin}`);
  expect(model.texts("system")[0]).toContain(server.link.origin);
  expect(JSON.stringify(model.requests)).not.toMatch(new RegExp(`${server.token}|ticket=`));
});

test("a port in use and a bad flag are named", async ({ user }) => {
  const { link } = await serve(user);
  for (const [flags, code, message] of [
    [
      ["--port", link.port],
      1,
      `${link.host} is in use by another program; stop that, or choose another port with --port`,
    ],
    [["--host", "0.0.0.0"], 2, "every network"],
    [["--port", "0", "--trusted-host", "https://box/"], 1, "must be a bare name"],
  ]) {
    expect(await user.run("web", ...flags)).toEqual({ code, out: "", err: expect.stringContaining(message) });
  }
  expect((await user.run("web", "--help")).out).toContain("--no-open");
});
