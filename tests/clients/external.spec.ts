import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { call, delta, never, say } from "./support/model";
import { DSH, expect, KEY, test, TESTS } from "./support/user";

/** Mounts a provider and the tool `delegate`. */
function mountProvider(
  user,
  provider,
  [command, ...args],
  config = {},
  privileges = { unconfined: true, secrets: ["DEEPSEEK_API_KEY"] },
) {
  const grants = { call: ["subagent/registry"], process: [{ program: command, args, ...privileges }] };
  const tool = { provider, toolName: "delegate", maxDepth: "provider-managed" };
  const limits = { callTimeoutMs: 0, cancelGraceMs: 0 };
  const rows = [
    { id: "elsewhere", name: `subagent-${provider}`, config: { command, args, ...config }, grants, limits },
    {
      id: "delegate",
      name: "tool-subagent",
      config: tool,
      grants: { call: ["jobs/launcher", "subagent/subagents", "subagent/continuable"] },
      limits,
    },
  ];
  user.patch([{ insert: rows }]);
}

const delegate = call("delegate", { description: "help", prompt: "do your part" });

async function result(user, model, ...flags) {
  expect(await user.run("run", "--profile", "headless", ...flags, "delegate")).toMatchObject({
    code: 0,
    out: "Over.\n",
  });
  return model.texts("tool")[0];
}

for (const [provider, profile] of [
  ["acp", "acp"],
  ["dsh-sdk", "sdk"],
]) {
  const mountNestedDsh = (user, model) =>
    mountProvider(user, provider, [DSH, "--profile", profile], {
      env: { DSH_HOME: join(user.root, "inner"), DEEPSEEK_BASE_URL: model.url },
    });
  const write = [delta({ content: "On my way." }), ...call("write", { file_path: "made", content: "" })];

  for (const [mode, writes] of [
    ["workspace-write", true],
    ["read-only", false],
  ]) {
    test(`dsh delegates to dsh over ${provider}, which keeps to ${mode}`, async ({ user, model }) => {
      mountNestedDsh(user, model);
      model.script(delegate, write, say("My part is done."), say("Over."));
      expect(await result(user, model, "--permission", mode)).toBe("My part is done.");
      expect([model.requests[1].messages.at(-1).content, existsSync(join(user.ws, "made"))]).toEqual([
        "do your part",
        writes,
      ]);
    });
  }

  test(`a child over ${provider} ends with its parent, and stores its session`, async ({ user, model }) => {
    mountNestedDsh(user, model);
    model.script(delegate, [never]);
    const parent = user.start("run", "--profile", "headless", "delegate");
    await expect.poll(() => model.requests.length).toBe(2);
    parent.kill("SIGINT");
    expect((await parent.ended).code).toBe(130);
    user.env.DSH_HOME = join(user.root, "inner");
    const { id } = JSON.parse((await user.run("sessions", "list", "--json")).out);
    expect(await user.run("sessions", "show", id)).toMatchObject({
      out: expect.stringContaining("cancelled"),
      err: "",
    });
  });
}

test("a program gets no secret, network or file access that its row does not grant", async ({ user, model }) => {
  const script = `echo "key=$DEEPSEEK_API_KEY" >&2; touch ../outside; (: >/dev/tcp/127.0.0.1/${new URL(model.url).port}) && echo reached >&2; exit 3`;
  mountProvider(user, "acp", ["bash", "-c", script], {}, {});
  model.script(delegate, say("Over."));
  const output = await result(user, model);
  expect(output).toMatch(/exit code 3: key=\n/);
  expect([output.includes("reached\n"), output.endsWith("reached"), existsSync(join(user.root, "outside"))]).toEqual([
    false,
    false,
    false,
  ]);
});

const responsesStream = (item) => [
  { type: "response.created", response: { id: "r" } },
  { type: "response.output_item.done", item },
  { type: "response.completed", response: { id: "r", usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } } },
];

test("dsh delegates to the real Codex", async ({ user, model }) => {
  const packages = join(TESTS, "clients/node_modules/@openai");
  const vendor = join(
    packages,
    readdirSync(packages).find((name) => name.startsWith("codex-")),
    "vendor",
  );
  const settings = user.write(
    "../codex/config.toml",
    `model = "scripted"
model_provider = "scripted"
model_providers.scripted = { name = "scripted", base_url = "${model.url}", env_key = "DEEPSEEK_API_KEY", wire_api = "responses" }
chatgpt_base_url = "${model.url}"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", metrics_exporter = "none" }
features = { plugins = false, apps = false }`,
  );
  const env = { CODEX_HOME: dirname(settings), HTTPS_PROXY: "http://127.0.0.1:9" };
  mountProvider(user, "codex", [join(vendor, readdirSync(vendor)[0], "bin/codex"), "app-server"], { env });
  const answer = {
    type: "message",
    role: "assistant",
    id: "m",
    content: [{ type: "output_text", text: "Codex was here." }],
  };
  model.script(delegate, responsesStream(answer), say("Over."));
  expect(await result(user, model, "--permission", "read-only")).toBe("Codex was here.");
  expect(model.requests[1].headers.authorization).toBe(`Bearer ${KEY}`);
  expect(JSON.stringify(model.requests[1].input)).toMatch(/read-only.*do your part/);
});

test("dsh delegates to a program that answers as Claude Code does", async ({ user, model }) => {
  const script = `read -r mode; echo '{"type":"control_response","response":{"subtype":"success"}}'
read -r task; [[ $mode == *'"plan"'* && $task == *'do your part'* ]] && echo '{"type":"result","subtype":"success","result":"Planned."}'; cat`;
  mountProvider(
    user,
    "claude-code",
    ["bash", "-c", script],
    { permissionMode: "acceptEdits", disposeEofGraceMs: 60_000 },
    {},
  );
  model.script(delegate, say("Over."));
  expect(await result(user, model, "--permission", "read-only")).toBe("Planned.");
});
