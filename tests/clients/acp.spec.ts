import { client, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { json } from "node:stream/consumers";
import { call, delta, ending, escalated, gate, never, say } from "./support/model";
import { expect, test, TESTS } from "./support/user";

/** Connects the official client to a new process. The client picks the first option of each permission request. */
async function connectEditor(user) {
  const [child, updates, permissionRequests] = [user.start("--profile", "acp"), [], []];
  const { agent } = client({ name: "tests" })
    .onNotification("session/update", ({ params }) => void updates.push(params.update))
    .onRequest("session/request_permission", ({ params }) => {
      permissionRequests.push(params);
      return { outcome: { outcome: "selected", optionId: params.options[0].optionId } };
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  const initializeResult = await agent.request("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: {},
  });
  return {
    ...{ agent, child, updates, permissionRequests, initializeResult },
    of: (kind) => updates.filter((update) => update.sessionUpdate === kind),
    newSession: async (mcpServers = []) => (await agent.request("session/new", { cwd: user.ws, mcpServers })).sessionId,
    prompt: async (sessionId, text) =>
      (await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })).stopReason,
  };
}

const texts = (updates) => updates.map(({ content }) => content.text);

test("the official client drives a whole session, and loads it in another process", async ({ user, model }) => {
  const [held, outside] = [gate(), join(user.root, "outside")];
  const file = user.write("a.txt", "old\n");
  model.script(
    [delta({ reasoning_content: "Hm." }), delta({ content: "Looking" }), held, ...call("read", { file_path: "a.txt" })],
    call("todo_write", { todos: [{ content: "Edit it", status: "in_progress" }] }),
    call("edit", { file_path: "a.txt", old_string: "old", new_string: "new" }),
    call("bash", { command: `touch ${outside}`, ...escalated }),
    say("Done."),
    say("I edited it."),
  );
  const first = await connectEditor(user);
  expect(first.initializeResult.agentCapabilities.loadSession).toBe(true);
  const sessionId = await first.newSession();
  const prompted = first.prompt(sessionId, "change it");
  await expect.poll(() => texts(first.of("agent_message_chunk"))).toEqual(["Looking"]);
  await expect(first.prompt(sessionId, "too soon")).rejects.toThrow("busy");
  held.open();
  expect(await prompted).toBe("end_turn");
  await expect.poll(() => texts(first.of("agent_message_chunk"))).toEqual(["Looking", "Done."]);
  expect(texts(first.of("agent_thought_chunk"))).toEqual(["Hm."]);
  expect(first.of("tool_call").map(({ kind }) => kind)).toEqual(["read", "think", "edit", "execute"]);
  expect(first.of("tool_call_update")[2]).toMatchObject({
    status: "completed",
    content: [{ type: "diff", path: file, oldText: "old", newText: "new" }],
  });
  expect(first.of("plan")[0].entries).toMatchObject([{ content: "Edit it", status: "in_progress" }]);
  expect(first.of("usage_update")[0].used).toBe(1234);
  expect(first.of("available_commands_update")[0].availableCommands.map(({ name }) => name)).toContain("compact");
  expect([
    first.permissionRequests.length,
    first.permissionRequests[0].toolCall.toolCallId,
    existsSync(outside),
  ]).toEqual([1, first.of("tool_call")[3].toolCallId, true]);
  first.child.stdin.end();
  expect(await first.child.ended).toEqual({ code: 0, err: "" });

  const second = await connectEditor(user);
  expect((await second.agent.request("session/list", { cwd: user.ws })).sessions).toMatchObject([
    { sessionId, title: "change it" },
  ]);
  await expect(second.agent.request("session/load", { sessionId, cwd: user.root, mcpServers: [] })).rejects.toThrow(
    "works in",
  );
  await second.agent.request("session/load", { sessionId, cwd: user.ws, mcpServers: [] });
  await expect
    .poll(() => texts([...second.of("user_message_chunk"), ...second.of("agent_message_chunk")]))
    .toEqual(["change it", "Looking", "Done."]);
  expect(await second.prompt(sessionId, "what did you do?")).toBe("end_turn");
  expect(model.texts("assistant")).toContain("Done.");
});

test("a prompt ends by a cancel, a limit or an error, and the session goes on", async ({ user, model }) => {
  model.script([delta({ content: "Slow" }), never], [delta({ content: "Long" }), ending("length")]);
  const { agent, newSession, prompt, of } = await connectEditor(user);
  const sessionId = await newSession();
  const prompted = prompt(sessionId, "one");
  await expect.poll(() => of("agent_message_chunk").length).toBe(1);
  await agent.notify("session/cancel", { sessionId });
  expect([await prompted, await prompt(sessionId, "two")]).toEqual(["cancelled", "max_tokens"]);
  await expect(prompt(sessionId, "three")).rejects.toThrow("the script has ended");
  await agent.request("session/close", { sessionId });
  await expect(prompt(sessionId, "four")).rejects.toMatchObject({ code: -32602 });
  await expect(agent.request("session/new", { cwd: "relative", mcpServers: [] })).rejects.toThrow("absolute path");
});

test("a cancel ends a background subagent, and the next prompt says so", async ({ user, model }) => {
  model.script(
    call("subagent", { description: "Scout", prompt: "Scout", run_in_background: true }),
    say("Sent."),
    say("Yes."),
  );
  model.scriptFor("Scout", [never]);
  const { agent, newSession, prompt } = await connectEditor(user);
  const sessionId = await newSession();
  const prompted = prompt(sessionId, "one");
  await expect.poll(() => model.requests.length).toBe(3);
  await agent.notify("session/cancel", { sessionId });
  expect([await prompted, await prompt(sessionId, "stopped?")]).toEqual(["cancelled", "end_turn"]);
  expect(model.texts("user").join()).toContain("The user stopped it");
});

test("modes bind, and an approved plan ends plan mode", async ({ user, model }) => {
  model.script(
    call("write", { file_path: "a", content: "" }),
    call("exit_plan_mode", { plan: "# Write a" }),
    say("Ready."),
  );
  const { agent, newSession, prompt, of, permissionRequests } = await connectEditor(user);
  const sessionId = await newSession();
  for (const modeId of ["read-only", "plan"]) await agent.request("session/set_mode", { sessionId, modeId });
  await prompt(sessionId, "plan");
  expect([existsSync(join(user.ws, "a")), permissionRequests[0].toolCall.content[0].content.text]).toEqual([
    false,
    "# Write a",
  ]);
  await prompt(sessionId, "/permission workspace-write");
  await expect
    .poll(() => of("current_mode_update").map(({ currentModeId }) => currentModeId))
    .toEqual(["read-only", "workspace-write"]);
});

test("the editor's MCP servers serve only their own session, inside its sandbox", async ({ user, model }) => {
  const script = user.write("server.py", user.read(join(TESTS, "servers/mcp_server.py")));
  const server = {
    name: "my tools",
    command: process.env.MCP_PYTHON,
    args: [script],
    env: [{ name: "SERVER_TOKEN", value: "abc" }],
  };
  model.script(
    call("mcp__my_tools__token", {}),
    call("mcp__my_tools__touch", { path: join(user.root, "outside") }),
    say("Used."),
    say("None."),
  );
  const { newSession, prompt } = await connectEditor(user);
  await prompt(await newSession([server, { name: "gone", command: "/nowhere", args: [], env: [] }]), "use it");
  expect(model.texts("tool")).toEqual([expect.stringContaining("3 characters: abc"), expect.stringContaining("Error")]);
  await prompt(await newSession(), "and you?");
  expect(JSON.stringify(model.requests.at(-1).tools)).not.toContain("mcp__");
});

test("an editor's MCP server on loopback needs no setting", async ({ user, model }) => {
  const results = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "e", version: "1" } },
    "tools/list": { tools: [{ name: "selection", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "line 7" }] },
  };
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const outcome = results[method] ? { result: results[method] } : { error: { code: -32601, message: "unknown" } };
    response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve).unref());
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  model.script(call("mcp__editor__selection", {}), say("Seen."));
  const { newSession, prompt } = await connectEditor(user);
  await prompt(await newSession([{ type: "http", name: "editor", url, headers: [] }]), "look");
  expect(model.texts("tool")).toEqual(["line 7"]);
  server.close();
});

test("a command runs beside an attachment, and a missing key asks for authentication", async ({ user, model }) => {
  model.script(say("A plan."));
  const { agent, newSession, of } = await connectEditor(user);
  const attachment = { type: "resource", resource: { uri: "file:///a.txt", text: "attached-words" } };
  const prompt = [attachment, { type: "text", text: "/plan use it" }];
  await agent.request("session/prompt", { sessionId: await newSession(), prompt });
  expect(texts(of("agent_message_chunk")).join("")).toContain("Plan mode is on");
  expect(JSON.stringify(model.requests)).toContain("attached-words");

  delete user.env.DEEPSEEK_API_KEY;
  const keyless = await connectEditor(user);
  await expect(keyless.prompt(await keyless.newSession(), "hello")).rejects.toMatchObject({ code: -32000 });
});

test("the editor picks a model and a mode, and a resumed session keeps the model", async ({ user, model }) => {
  const providers = { mine: { baseURL: model.url, apiKeyEnv: "", models: [{ id: "team/small" }] } };
  user.write(join(user.home, "settings.yaml"), JSON.stringify({ "llm-pi-ai": { providers } }));
  model.script(say("One."), say("Two."));
  const { agent, child, prompt, of } = await connectEditor(user);
  const { sessionId, configOptions } = await agent.request("session/new", { cwd: user.ws, mcpServers: [] });
  const current = ({ configOptions }) => configOptions.map(({ currentValue }) => currentValue);
  const pick = (configId, value) => agent.request("session/set_config_option", { sessionId, configId, value });
  expect(current({ configOptions })).toEqual(["workspace-write", "deepseek-official/deepseek-flash"]);
  expect(configOptions[1].options.map(({ group }) => group)).toEqual(["deepseek", "deepseek-official", "mine"]);
  await prompt(sessionId, "one");
  await expect(pick("model", "openai/gpt-5")).rejects.toMatchObject({ code: -32602 });
  await pick("mode", "read-only");
  expect(current(await pick("model", "mine/team/small"))).toEqual(["read-only", "mine/team/small"]);
  await prompt(sessionId, "two");
  expect(model.requests.map(({ model }) => model)).toEqual(["deepseek-flash", "team/small"]);
  await prompt(sessionId, "/plan");
  await expect.poll(() => of("config_option_update").map(current)).toEqual([["plan", "mine/team/small"]]);
  child.stdin.end();
  await child.ended;

  const second = await connectEditor(user);
  const resumed = await second.agent.request("session/resume", { sessionId, cwd: user.ws, mcpServers: [] });
  expect(current(resumed)[1]).toBe("mine/team/small");
});
