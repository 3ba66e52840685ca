import { DeepSeekHarness } from "@deepseek-ai/dsh-sdk-client";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { Harness } from "../../clients/typescript/client";
import { call, delta, ending, escalated, never, say } from "./support/model";
import { DSH, expect, test, TESTS } from "./support/user";

const request = (id, method, params) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;

test("the reference's own client drives the profile", async ({ user, model }) => {
  model.script(
    call("subagent", { description: "help", prompt: "add", run_in_background: false }),
    say("Four."),
    say("It is four."),
    say("Still four."),
  );
  const harness = new DeepSeekHarness({
    launch: { command: DSH, args: ["--profile", "sdk"], cwd: user.ws, env: user.env },
    maxTokens: 777,
  });
  try {
    const first = await harness.run("two and two?");
    expect([first.finalResponse, model.requests[0].max_tokens]).toEqual(["It is four.", 777]);
    expect(first.notifications.find(({ method }) => method === "subagent.finished").params).toMatchObject({
      parentSessionId: first.sessionId,
      status: "ok",
      lastAssistantMessage: [{ type: "text", text: "Four." }],
    });
    expect((await harness.run("sure?", { sessionId: first.sessionId })).finalResponse).toBe("Still four.");
    expect(model.texts("user")).toContain("two and two?");
  } finally {
    await harness.close();
  }
});

test("the TypeScript client approves, cancels, closes and resumes", async ({ user, model }) => {
  const [allowed, refused] = ["allowed", "refused"].map((name) => join(user.root, name));
  model.script(
    ...[allowed, refused].map((file) => call("bash", { command: `touch ${file}`, ...escalated })),
    say("Half."),
    [delta({ content: "Slow" }), never],
    say("Back."),
  );
  const dsh = await Harness.start({
    command: [DSH, "--profile", "sdk"],
    cwd: user.ws,
    env: user.env,
    approve: ({ detail }) => detail.includes(allowed),
  });
  try {
    const { sessionId, text } = await dsh.run("touch both");
    expect([text, existsSync(allowed), existsSync(refused)]).toEqual(["Half.", true, false]);
    const onEvent = ({ data }) => data.chunk?.text === "Slow" && dsh.cancel(sessionId);
    expect(await dsh.run("stall", { sessionId, onEvent })).toMatchObject({ text: "Slow", outcome: "aborted" });
    await dsh.closeSession(sessionId);
    expect((await user.run("run", "--profile", "headless", "--resume", sessionId, "hi")).out).toBe("Back.\n");
    await expect(dsh.run("more", { sessionId })).rejects.toThrow("the script has ended");
    expect(model.texts("assistant")).toContain("Back.");
  } finally {
    await dsh.close();
  }
  await expect(dsh.run("late")).rejects.toThrow("exit code 0");
  await expect(Harness.start({ command: ["/nowhere"] })).rejects.toThrow("ENOENT");
});

test("the Python client approves, cancels and reports errors", async ({ user, model }) => {
  model.script(call("bash", { command: "echo ran", ...escalated }), say("Done 中."), [
    delta({ content: "Slow" }),
    never,
  ]);
  const program = `
import sys
from dsh_client import Harness, HarnessError
command = [sys.argv[1], "--profile", "sdk"]
with Harness(command=command, approve=lambda asked: asked["detail"] == "echo ran") as dsh:
    first = dsh.run("go")
    stop = lambda event: event["data"].get("chunk", {}).get("text") == "Slow" and dsh.cancel(first.session_id)
    print(first.text, dsh.run("stall", first.session_id, stop).outcome)
    dsh.close_session(first.session_id)
try:
    Harness(command=command, provider="nobody")
except HarnessError as error:
    print(error.code)`;
  const env = { ...user.env, PYTHONPATH: join(TESTS, "../clients/python") };
  const { stdout } = await promisify(execFile)(process.env.MCP_PYTHON, ["-B", "-c", program, DSH], {
    cwd: user.ws,
    env,
  });
  expect([stdout, model.texts("tool")[0]]).toEqual(["Done 中. aborted\nNO_ADAPTER\n", expect.stringContaining("ran")]);
});

for (const profile of ["sdk", "acp"]) {
  test(`bad frames get errors from ${profile}, and it lives on`, async ({ user }) => {
    const child = user.start("--profile", profile);
    const long = `${"x".repeat((100 << 20) + 1)}\n`;
    const initialize = request(3, "initialize", { cwd: user.ws, protocolVersion: 1 });
    child.stdin.end(
      `{\n\n[]\n${long}${request(1, "nothing")}${request(2, "session/prompt", {})}\ufeff${initialize.trim()}\r`,
    );
    const answers = (await text(child.stdout))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(answers.map(({ id, error }) => [id, error?.code])).toEqual([
      [null, -32700],
      [null, -32600],
      [null, -32600],
      [1, -32601],
      [2, -32602],
      [3, undefined],
    ]);
    expect((await child.ended).code).toBe(0);
  });
}

test("a program that reads nothing does not hold up the agent", async ({ user, model }) => {
  model.script(
    [...Array(64).fill(delta({ content: "x".repeat(16_000) })), ...call("write", { file_path: "done", content: "" })],
    [ending()],
  );
  const child = user.start("--profile", "sdk");
  child.stdin.write(
    request(1, "initialize", { cwd: user.ws }) +
      request(2, "session/prompt", { sessionId: "mine", contentBlocks: [{ type: "text", text: "go" }] }),
  );
  await expect.poll(() => existsSync(join(user.ws, "done"))).toBe(true);
  child.stdin.write(request(3, "shutdown"));
  expect(await text(child.stdout)).toContain('{"jsonrpc":"2.0","id":3,"result":{}}');
  expect((await child.ended).code).toBe(0);
});
