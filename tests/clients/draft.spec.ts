// What the user has chosen and typed is what runs.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, delta, ending, gate, say } from "./support/model";
import { expect } from "./support/user";
import { attach, choose, composer, conversation, permission, press, send, test, visit } from "./support/web";

const write = (name: string) => call("write", { file_path: name, content: "x" });

test("a command is a command with an image attached", async ({ page, user, model }) => {
  model.script(write("changed"), say("A plan."), say("Seen."));
  await visit(page, user);
  await attach(page);
  await send(page, "/plan make it look like this");
  await expect(conversation(page)).toContainText("A plan.");
  expect(existsSync(join(user.ws, "changed"))).toBe(false);
  expect(JSON.stringify(model.requests[0].messages.slice(-2))).toMatch(/"make it look like this.*data:image/);

  // An image that the command has no use for waits, in sight, for the next message.
  await attach(page, "later.png");
  await send(page, "/permission read-only");
  await expect(page.getByRole("list", { name: "Queue" }).getByRole("img", { name: "later.png" })).toBeVisible();
  expect(model.requests).toHaveLength(2);
  await send(page, "and this one");
  await expect(conversation(page).getByRole("img", { name: "later.png" })).toBeVisible();
});

for (const mode of ["plan", "read-only"]) {
  test(`the mode ${mode} outlasts a reload, and a fork that follows its choice`, async ({ page, user, model }) => {
    model.script(write("first"), say("One."), say("Two."), write("second"), say("Three."));
    await visit(page, user);
    await permission(page).selectOption(mode);
    await composer(page).fill("change it");
    await page.reload();
    await expect(permission(page)).toHaveValue(mode);
    await composer(page).press("Enter");
    await expect(conversation(page)).toContainText("One.");

    await permission(page).selectOption("danger-full-access");
    await send(page, "just talk");
    await expect(page.locator(".turn-end")).toHaveCount(2);
    await permission(page).selectOption(mode);
    await expect(permission(page)).toHaveValue(mode);
    await composer(page).fill("in the fork");
    const source = page.url();
    await choose(page, "Fork");
    await expect(page).not.toHaveURL(source);
    await expect(permission(page)).toHaveValue(mode);
    await composer(page).press("Enter");
    await expect(conversation(page)).toContainText("Three.");
    expect(model.texts("user")).toContain("in the fork");
    expect(["first", "second"].map((name) => existsSync(join(user.ws, name)))).toEqual([false, false]);
  });
}

test("an image, an effort, the caret and the letters after Enter are not lost", async ({ page, user, model }) => {
  user.write("notes.md", "");
  model.script(say("Seen."));
  await visit(page, user);
  await attach(page);
  await page.getByLabel("Effort").selectOption("max");
  await expect(page.getByLabel("Effort")).toHaveValue("max");
  await press(page, "Model");
  await page.getByRole("textbox", { name: "Model" }).fill("deepseek-v4-flash");
  await press(page, "Use this model");
  await expect(page.getByRole("button", { name: "Model", exact: true })).toHaveText("deepseek-v4-flash");
  await page.reload();
  await expect(page.locator(".uploads img")).toHaveCount(1);
  await expect(page.getByLabel("Effort")).toHaveValue("max");

  await composer(page).fill("see  please");
  for (let step = 0; step < " please".length; step++) await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("@not");
  await expect(page.getByRole("option", { name: "@notes.md" })).toBeVisible();
  await page.keyboard.press("Tab");
  await page.keyboard.type("now \nthe next message, typed at once");
  await expect(conversation(page)).toContainText("Seen.");
  await expect(composer(page)).toHaveValue("the next message, typed at once");
  const [{ model: name, reasoning_effort, messages }] = model.requests;
  expect([name, reasoning_effort]).toEqual(["deepseek-v4-flash", "max"]);
  expect(JSON.stringify(messages.slice(-2))).toMatch(/see @notes.md now please.*data:image/);
});

test("a fork does not show its source's queue", async ({ page, user, model }) => {
  const held = gate();
  model.script([delta({ content: "Working" }), held, ending()], say("Second."));
  await visit(page, user);
  await send(page, "first");
  await expect(conversation(page)).toContainText("Working");
  await send(page, "second");
  await expect(page.getByRole("list", { name: "Queue" })).toContainText("second");
  held.open();
  await expect(page.locator(".turn-end")).toHaveCount(2);
  await page.getByRole("button", { name: "Fork from here" }).first().click();
  await expect(page.locator(".turn-end")).toHaveCount(1);
  await expect(page.getByRole("list", { name: "Queue" })).toBeHidden();
});

test("help, clear and a mistyped command never reach the model", async ({ page, user, model }) => {
  model.script(say("Hello."), say("A folder."));
  await visit(page, user);
  await send(page, "/help ");
  await expect(page.getByRole("dialog")).toContainText(/Ctrl\+Enter.*\/plan/);
  await page.keyboard.press("Escape");
  await send(page, "/plna the change");
  await expect(page.getByRole("alert")).toContainText("there is no command or skill /plna");
  await expect(composer(page)).toHaveValue("/plna the change");
  await send(page, "hi");
  await expect(conversation(page)).toContainText("Hello.");
  await expect(page.getByRole("alert")).toBeHidden();
  await send(page, "/clear ");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("New session");
  await send(page, " /etc is what?");
  await expect(conversation(page)).toContainText("A folder.");
  expect(model.requests.map(({ messages }) => messages.at(-1).content)).toEqual(["hi", " /etc is what?"]);
  // The mistyped command left no session behind.
  await expect(page.getByRole("navigation").locator("a[href^='#/session/']")).toHaveCount(2);
});

test("the new session's page names the default permission, and the flag that outranks it", async ({
  page,
  user,
  model,
}) => {
  user.write(join(user.home, "settings.yaml"), "permission: {defaultPreset: danger-full-access}\n");
  const first = await visit(page, user);
  await expect(permission(page).locator(":checked")).toHaveText("Full access (default)");
  first.child.kill();

  model.script(write("changed"), say("Refused."));
  await visit(page, user, "--permission", "read-only");
  await expect(permission(page).locator(":checked")).toHaveText("Read only (--permission)");
  await send(page, "change it");
  await expect(conversation(page)).toContainText("Refused.");
  expect(existsSync(join(user.ws, "changed"))).toBe(false);
});

test("without the permission plugin, the page offers no mode that it can't set", async ({ page, user, model }) => {
  user.patch([{ id: "permission", disabled: true }]);
  model.script(say("A plan."));
  await visit(page, user);
  await permission(page).selectOption("plan");
  await send(page, "think");
  await expect(conversation(page)).toContainText("A plan.");
  await expect(permission(page).getByRole("option")).toHaveText(["Default permission", "Plan first"]);
  await permission(page).selectOption("");
  await expect(conversation(page)).toContainText("Plan mode is off.");
});
