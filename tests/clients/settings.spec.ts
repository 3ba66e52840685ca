import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, escalated, say } from "./support/model";
import { addProvider, change, open, refusal, setting, settingsFile, submit } from "./support/settings";
import { startTracker } from "./support/tracker";
import { expect, KEY } from "./support/user";
import { conversation, press, send, serve, test, visit } from "./support/web";

async function ask(page, text: string, reply: string) {
  await page.getByRole("link", { name: "New session" }).click();
  await send(page, text);
  await expect(conversation(page)).toContainText(reply);
}

test("a change that dsh could not start with is refused, and later ones still work", async ({ page, user, model }) => {
  const saved = "shell: {timeoutMs: 5000, ofAnotherProgram: 1} # mine\n";
  user.write(settingsFile(user), saved);
  const server = await open(page, "settings", user);
  await addProvider(page, { Name: "mine", "Base URL": "localhost:8080" });
  await expect(refusal(page)).toContainText(/^\S*settings.yaml:\d.*localhost:8080/);
  await submit(page, { Name: "deepseek-official", "Base URL": model.url }, "Add");
  await expect(refusal(page)).toContainText("has this name already");
  await press(page, "Cancel");
  await change(page, "shell");
  for (const [JSON, why] of [
    ['{"timeoutMs": "2m"}', "timeoutMs"],
    ['{"patience": 1}', "patience is an unknown key"],
    ["{", "JSON object"],
  ]) {
    await submit(page, { JSON });
    await expect(refusal(page)).toContainText(why);
  }
  const update = (namespace, patch) =>
    server.call("settings.store/update", { namespace, patch: JSON.stringify(patch) });
  const taken = { providers: { "deepseek-official": { baseURL: model.url } } };
  await expect(update("llm-pi-ai", taken)).rejects.toThrow("pick another name");
  await expect(update("permission", { defaultPreset: "none" })).rejects.toThrow("not one of the presets");
  await expect(update("agent-loop", { agents: [{}] })).rejects.toThrow("must be empty");
  expect(user.read(settingsFile(user))).toBe(saved);

  await submit(page, { JSON: '{"timeoutMs": 6000, "ofAnotherProgram": 1}' });
  await expect(page.getByRole("dialog")).toBeHidden();
  await update("agent-loop", { maxParallelToolCalls: 2 });
  await expect(setting(page, "agent-loop")).toContainText("applies at the next start");
  await update("agent-default-model", { model: "later" });
  expect((await server.call("ui.sessions/defaultModel")).model).toBe("later");
  await serve(user);
});

test("a permission flag outranks the saved default, and Settings says so", async ({ page, user, model }) => {
  user.write(settingsFile(user), "permission: {defaultPreset: danger-full-access}\n");
  model.script(call("bash", { command: "touch written" }), say("Tried."));
  await visit(page, user, "--permission", "read-only", "--model", "flagged");
  await expect(page.getByLabel("Permission").locator("option:checked")).toHaveText("Read only (--permission)");
  await ask(page, "write", "Tried.");
  expect(existsSync(join(user.ws, "written"))).toBe(false);
  await page.getByRole("link", { name: "Settings" }).click();
  await expect(setting(page, "Default permission")).toContainText(/Full access.*outranks.*--permission read-only/);
  await expect(setting(page, "Default model")).toContainText(/deepseek-flash.*outranks.*--model flagged/);
});

test("the first screen leads to a key, and one that is stored elsewhere needs no restart", async ({
  page,
  user,
  model,
}) => {
  delete user.env.DEEPSEEK_API_KEY;
  model.script(say("One."), say("Two."), say("Three."));
  await visit(page, user);
  const guide = page.getByRole("region", { name: "Connect a model" });
  const sentKey = () => model.requests.at(-1).headers.authorization;

  user.write(".env", "DEEPSEEK_API_KEY=sk-from-the-file\n");
  await ask(page, "hi", "One.");
  expect(sentKey()).toBe("Bearer sk-from-the-file");
  const auth = user.start("auth");
  auth.stdin.end("sk-from-the-terminal");
  await auth.ended;
  await ask(page, "hi", "Two.");
  expect(sentKey()).toBe("Bearer sk-from-the-terminal");

  user.write(".env", "");
  await user.run("auth", "remove", "DEEPSEEK_API_KEY");
  await page.getByRole("link", { name: "New session" }).click();
  await guide.getByLabel("DEEPSEEK_API_KEY").fill(KEY);
  await press(page, "Save the key");
  await expect(guide).toBeHidden();
  await ask(page, "hi", "Three.");
  expect(sentKey()).toBe(`Bearer ${KEY}`);
});

test("the first screen leads to a local server or another provider, which takes the next message", async ({
  page,
  user,
  model,
}) => {
  delete user.env.DEEPSEEK_API_KEY;
  const paid = { baseURL: model.url, apiKeyEnv: "PAID_KEY", models: [{ id: "large" }] };
  user.write(settingsFile(user), JSON.stringify({ "llm-pi-ai": { providers: { paid } } }));
  model.script(say("Local."), say("Paid."));
  const server = await visit(page, user);
  await press(page, "Use a local server");
  await submit(page, { "Base URL": model.url, Models: "small" }, "Add");
  await expect(page.getByRole("dialog")).toBeHidden();
  await send(page, "hi");
  await expect(conversation(page)).toContainText("Local.");
  expect([model.requests[0].model, model.requests[0].headers.authorization]).toEqual(["small", undefined]);

  await server.call("settings.store/replace", { namespace: "agent-default-model", value: "{}" });
  await page.getByRole("link", { name: "New session" }).click();
  await press(page, "Use another provider");
  await page.getByRole("dialog").getByRole("combobox", { name: "Provider" }).selectOption("paid");
  await submit(page, { PAID_KEY: KEY });
  await expect(page.getByRole("dialog")).toBeHidden();
  await send(page, "hi");
  await expect(conversation(page)).toContainText("Paid.");
  expect([model.requests[1].model, model.requests[1].headers.authorization]).toEqual(["large", `Bearer ${KEY}`]);
  expect((await server.call("llm/providers")).find(({ name }) => name === "paid").extra).not.toContain("missingKey");
});

test("the default permission has a form, and the next session obeys it", async ({ page, user, model }) => {
  model.script(call("bash", { command: "touch written" }), say("Tried."));
  await open(page, "settings", user);
  await expect(setting(page, "Default permission")).toContainText("Workspace");
  await change(page, "permission");
  await submit(page, { JSON: '{"mode": "read-only"}' });
  await expect(refusal(page)).toContainText(/mode is an unknown key.*defaultPreset/);
  await press(page, "Cancel");
  await change(page, "Default permission");
  await page.getByRole("radio", { name: "Read only" }).check();
  await press(page, "Save");
  await expect(setting(page, "Default permission")).toContainText("Read only");
  await ask(page, "write", "Tried.");
  expect(existsSync(join(user.ws, "written"))).toBe(false);
});

test("editing keeps what was saved, and the page says what does not hold", async ({ page, user, model }) => {
  const file = (second: string, url: string) => `llm-pi-ai:
  providers:
    mine:
      baseURL: ${url}
      defaultContextWindow: 8192
      models:
        # the quick one
        - {id: small, contextWindow: 4096}
        - id: ${second} # the slow one
`;
  user.write(settingsFile(user), file("large", model.url));
  await open(page, "settings", user);
  await addProvider(page, { Name: "mine", "Base URL": `${model.url}/other` });
  await expect(refusal(page)).toContainText("has this name already");
  await press(page, "Cancel");
  await change(page, "mine");
  await submit(page, { Models: "small\nlarger", "Base URL": `${model.url}/v1` });
  await expect(setting(page, "mine")).toContainText("small, larger");
  expect(user.read(settingsFile(user))).toBe(file("larger", `${model.url}/v1`));

  await change(page, "DEEPSEEK_API_KEY");
  await submit(page, { Key: "sk-outranked" });
  await expect(setting(page, "DEEPSEEK_API_KEY")).toContainText(/environment.*outranks/);
  await press(page, "Add a key");
  await submit(page, { Name: "DEEPSEEK_API_KEY", Key: "sk-another" });
  await expect(refusal(page)).toContainText("has this name already");
  await press(page, "Cancel");

  const warning = page.getByRole("status");
  user.write(settingsFile(user), `${file("larger", model.url)}shell: [\n`);
  await expect(warning).toContainText(/last good state.*settings.yaml:\d+/s);
  user.write(settingsFile(user), `${file("larger", model.url)}shell: {timeoutMs: soon}\n`);
  await expect(warning).toContainText("timeoutMs");
  await change(page, "shell");
  await submit(page, { JSON: "{}" });
  await expect(warning).toBeHidden();
  await change(page, "mine", "Remove");
  await submit(page, {}, "Remove");
  await expect(setting(page, "mine")).toBeHidden();
});

test("a remembered permission is listed, and once it is removed dsh asks again", async ({ page, user, model }) => {
  const outside = () => call("bash", { command: "touch ../outside", ...escalated });
  model.script(outside(), say("Done."), outside());
  const server = await visit(page, user);
  await send(page, "go");
  const approval = page.getByRole("region", { name: "Approval" });
  await expect(approval).toBeVisible();
  const { approvals } = await server.call("ui.prompts/watch", { seen: 0 });
  await server.call("ui.prompts/allowFor", { id: approvals[0].id, duration: "project" });
  await expect(conversation(page)).toContainText("Done.");

  await page.getByRole("link", { name: "Settings" }).click();
  await expect(setting(page, "touch ../outside")).toContainText(`${user.ws} · all sessionsFull access`);
  await change(page, "touch ../outside", "Remove");
  await expect(page.getByRole("region", { name: "Remembered permissions" })).toContainText("Nothing is remembered.");
  await page.goBack();
  await send(page, "again");
  await expect(approval).toBeVisible();
});

test("an MCP server shows its state, and can be logged in to and out of", async ({ page, user, context }) => {
  const tracker = await startTracker();
  await user.run("mcp", "add", "tracker", "--url", tracker.url);
  await user.run("mcp", "add", "broken", "--", "false");
  await open(page, "settings", user);
  const server = setting(page, "tracker");
  await expect(setting(page, "broken")).toContainText(/false.*down.*Reconnect/s);
  await expect(server).toContainText("needs login");
  const link = page.getByRole("dialog").getByRole("link", { name: "Log in at 127.0.0.1" });
  const followInTab = () => Promise.all([context.waitForEvent("page"), link.click()]);
  const pasteAddress = async () => {
    await submit(page, { "If you end": "nothing" }, "Use this address");
    await expect(refusal(page)).toBeVisible();
    const { headers } = await fetch(await link.getAttribute("href"), { redirect: "manual" });
    await submit(page, { "If you end": headers.get("location") }, "Use this address");
  };
  for (const logIn of [followInTab, pasteAddress]) {
    await change(page, "tracker", "Log in");
    await logIn();
    await expect(page.getByRole("dialog")).toBeHidden();
    await expect(server).toContainText("Tools: 1connected");
    await change(page, "tracker", "Log out");
    await expect(server).toContainText("Tools: 0needs login");
  }
  expect((await user.run("mcp", "list")).out).not.toContain("logged in");
  tracker.stop();
});
