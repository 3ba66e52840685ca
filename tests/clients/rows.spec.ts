import { once } from "node:events";
import { join } from "node:path";
import { call, say } from "./support/model";
import { change, open, refusal, rowLink, submit } from "./support/settings";
import { expect } from "./support/user";
import { conversation, press, send, test, visit } from "./support/web";

/** An MCP client whose row does not grant its server, so each start of it is denied before it connects. */
const denied = (url: string) => ({
  id: "stranger",
  name: "mcp-client",
  optional: true,
  config: { serverName: "stranger", transport: "streamable-http", url, reconnect: { enabled: false } },
  grants: { call: ["attachments", "sandbox/policy"], http: [], process: [] },
});

const details = (page, id: string) => page.getByRole("complementary", { name: id, exact: true });

test("a disabled row stays off for every preset and every later start", async ({ page, user, model }) => {
  const tools = () => model.requests.at(-1).tools.map((tool) => tool.function.name);
  model.script(say("Ready."), call("bash", { command: "echo ran" }), say("Refused."), say("No shell."));
  const first = await visit(page, user, "--preset", "minimal");
  await send(page, "hi");
  await expect(conversation(page)).toContainText("Ready.");
  expect(tools()).toContain("bash");
  const session = page.url();
  await page.getByRole("link", { name: "Plugins" }).click();
  await rowLink(page, "tool-bash").click();
  await press(page, "Disable");
  await expect(details(page, "tool-bash").locator("h2")).toContainText("disabled");
  await page.goto(session);
  await send(page, "run it");
  await expect(conversation(page)).toContainText("Refused.");
  expect(model.texts("tool")[0]).toContain("disabled bash");

  first.child.kill();
  await once(first.child, "exit");
  await visit(page, user, "--preset", "minimal");
  await send(page, "hi");
  await expect(conversation(page)).toContainText("No shell.");
  expect(tools()).toEqual(["str_replace_editor"]);
  await page.getByRole("link", { name: "Plugins" }).click();
  await rowLink(page, "tool-bash").click();
  await press(page, "Enable");
  await expect(details(page, "tool-bash").locator("h2")).toContainText("active");
  expect(user.read(join(user.home, "profiles/web/disabled.yml"))).not.toContain("tool-bash");
});

test("Disable is offered only where it works, and never for the page itself", async ({ page, user }) => {
  const patch = user.write("../flag.yml", "- {id: tool-todo, disabled: false}");
  const server = await open(page, "plugins", user, "--patch", patch);
  for (const [id, why] of [
    ["web-page", "must run as long as dsh does"],
    ["llm", "must run as long as dsh does"],
    ["fs-sandbox", /these rows need it:.*tool-fs/],
  ]) {
    await rowLink(page, id).click();
    await expect(details(page, id)).toContainText(why);
    await expect(page.getByRole("button", { name: "Disable" })).toBeHidden();
    await expect(server.call("ui.operator/saveDisabled", { row: id, disabled: true })).rejects.toThrow("REFUSED");
  }
  await rowLink(page, "tool-todo").click();
  await press(page, "Disable");
  await expect(page.getByRole("alert")).toContainText("flag.yml:1 decides");
});

test("a row shows its tools, its grants in words and its denials, whatever its state", async ({
  page,
  user,
  model,
}) => {
  user.patch([{ insert: [denied(model.url)] }]);
  await open(page, "plugins", user);
  await rowLink(page, "web-search-exa").click();
  await expect(details(page, "web-search-exa").locator("p").first()).toContainText(/\w+ .*Exa/);
  await expect(page.getByRole("group", { name: "Send requests" })).toContainText(/exa\.ai.*with the key EXA_API_KEY/);
  await expect(details(page, "web-search-exa")).not.toContainText("{");

  await page.getByLabel("Filter rows").fill("TODO_write");
  await expect(page.getByRole("table").getByRole("link")).toHaveText(["tool-todo"]);
  await rowLink(page, "tool-todo").click();
  await expect(details(page, "tool-todo")).toContainText("Toolstodo_write");

  await page.getByLabel("Filter rows").fill("stranger");
  await rowLink(page, "stranger").click();
  const denials = details(page, "stranger").locator("p.bad:has(code)");
  await expect(denials.first()).toContainText(model.url);
  const count = await denials.count();
  await press(page, "Reload");
  await expect(denials).toHaveCount(2 * count);
  await press(page, "Disable");
  await expect(details(page, "stranger").locator("h2")).toContainText("disabled");
  await expect(denials).toHaveCount(2 * count);
});

test("the pages work on a phone, by keyboard and in Chinese", async ({ page, user, model }) => {
  user.patch([{ insert: [denied(model.url)] }]);
  await page.setViewportSize({ width: 360, height: 700 });
  await open(page, "plugins", user);
  await expect(page.getByRole("columnheader", { name: "Denials" })).toBeInViewport({ ratio: 1 });
  const drawer = page.getByRole("navigation");
  for (const close of [
    () => drawer.getByRole("link", { name: "Plugins" }).click(),
    () => page.keyboard.press("Escape"),
  ]) {
    await press(page, "Sessions");
    await expect(drawer).toBeVisible();
    await close();
    await expect(drawer).toBeHidden();
  }

  await rowLink(page, "tool-todo").focus();
  await page.keyboard.press("Enter");
  await expect(details(page, "tool-todo")).toBeFocused();
  for (const name of ["Close", "Reload", "Disable"]) {
    await page.keyboard.press("Tab");
    const button = page.getByRole("button", { name, exact: true });
    await expect(button).toBeFocused();
    const { width, height } = await button.boundingBox();
    expect(Math.min(width, height)).toBeGreaterThanOrEqual(44);
  }
  await page.keyboard.press("Escape");
  await expect(details(page, "tool-todo")).toBeHidden();
  await expect(rowLink(page, "tool-todo")).toBeFocused();

  await press(page, "Sessions");
  await drawer.getByRole("link", { name: "Settings" }).click();
  await page.getByLabel("Language").selectOption("zh");
  await change(page, "shell", "修改");
  await submit(page, { JSON: '{"timeoutMs": "2m"}' }, "保存");
  await expect(refusal(page)).toContainText(/^dsh 无法使用这些设置.*timeoutMs/s);
  await press(page, "取消");
  await page.evaluate(() => (location.hash = "#/plugins/"));
  await expect(rowLink(page, "stranger")).toBeVisible();
  const brokenLabels = await page.locator("th, .badge").evaluateAll((labels) =>
    labels.filter((label) => {
      const range = new Range();
      range.selectNodeContents(label);
      return range.getClientRects().length > 1;
    }),
  );
  expect(brokenLabels).toHaveLength(0);
  await page.evaluate(() => (location.hash = "#/new/"));
  await page.getByRole("textbox", { name: "消息" }).fill("hi");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("log")).toContainText(/提供方拒绝了这个请求.*the script has ended/s);
});
