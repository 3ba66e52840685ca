// Stored sessions are found, copied, put away and deleted.
import { mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { delta, ending, gate, never, say } from "./support/model";
import { expect } from "./support/user";
import { choose, composer, conversation, permission, press, send, test, visit } from "./support/web";

const listed = (page: Page) => page.getByRole("navigation").locator("a[href^='#/session/']");

test("a session whose server and folder are gone is renamed and forked, and stays unlocked", async ({
  page,
  user,
  model,
}) => {
  model.script(say("Noted."), say("Unlocked."), say("In the new folder."));
  const [home, old, moved] = [user.ws, join(user.root, "old"), join(user.root, "moved")];
  const headless = ["run", "--profile", "headless", "--base-url", model.url, "--model", "local"];
  mkdirSync((user.ws = old));
  expect((await user.run(...headless, "remember")).code).toBe(0);
  user.ws = home;
  await visit(page, user);
  await listed(page).click();
  async function rename(title: string) {
    await choose(page, "Rename");
    await page.getByLabel("Title").fill(title);
    await press(page, "Save");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(title);
  }
  await rename("Local");
  user.ws = old;
  expect((await user.run(...headless, "--continue", "again")).out).toBe("Unlocked.\n");

  renameSync(old, moved);
  await rename("Moved");
  await choose(page, "Fork");
  await page.getByLabel("Path of a folder").fill("~/moved");
  await press(page, "Fork into this folder");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Moved (fork)");
  await press(page, "Model");
  await page.getByLabel("Provider").selectOption("deepseek-official");
  await press(page, "Use this model");
  await expect(page.getByRole("dialog")).toBeHidden();
  await send(page, "where?");
  await expect(conversation(page)).toContainText("In the new folder.");
  expect(model.texts("system")[0]).toContain(moved);
});

test("a double click makes one fork, which is marked", async ({ page, user, model }) => {
  model.script(say("Noted."));
  await visit(page, user);
  await send(page, "remember");
  await page.getByRole("button", { name: "Fork from here" }).dblclick();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("(fork)");
  await expect(listed(page)).toHaveCount(2);
  await expect(listed(page).getByRole("img", { name: "Fork" })).toHaveCount(1);
});

test("search names each hit's project and date, says that there are more, and takes the arrows", async ({
  page,
  user,
  model,
}) => {
  const server = await visit(page, user);
  for (const folder of ["work/app", "play/app"]) {
    mkdirSync(join(user.root, folder), { recursive: true });
    await press(page, "Add a workspace");
    await page.getByRole("dialog").getByRole("textbox").fill(`~/${folder}`);
    await press(page, "Add");
  }
  await expect(page.getByRole("navigation").getByRole("heading")).toHaveText(["project", "play/app", "work/app"]);

  model.script(say("A needle."));
  await send(page, "find it");
  await expect(page.locator(".turn-end")).toBeVisible();
  const session = decodeURIComponent(page.url().split("/").at(-1));
  for (let count = 0; count < 50; count++) await server.call("ui.sessions/fork", { session });
  await expect(async () => {
    await page.getByRole("searchbox").clear();
    await page.getByRole("searchbox").fill("needle");
    await expect(page.getByRole("navigation")).toContainText("Older sessions match too", { timeout: 5000 });
  }).toPass();
  await expect(listed(page)).toHaveCount(50);
  await expect(listed(page).first()).toContainText(new RegExp(`play/app · .*${new Date().getFullYear()}`));
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"]) await page.keyboard.press(key);
  await expect(listed(page).nth(1)).toBeFocused();
});

test("choosing on the new page makes no session, and a session can be deleted", async ({ page, user, model }) => {
  model.script(say("Noted."));
  const server = await visit(page, user);
  await permission(page).selectOption("read-only");
  await composer(page).pressSequentially("/pl");
  await expect(page.getByRole("option", { name: "/plan" })).toBeVisible();
  expect((await server.call("ui.sessions/watch", { seen: 0 })).sessions).toEqual([]);

  await send(page, "remember");
  await expect(conversation(page)).toContainText("Noted.");
  await choose(page, "Delete");
  await press(page, "Delete for good");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("New session");
  await expect(listed(page)).toHaveCount(0);
  expect((await user.run("sessions", "list", "--json")).out).not.toContain("session-");
});

test("a headless run shows as running until it ends", async ({ page, user, model }) => {
  const held = gate();
  model.script([delta({ content: "Half" }), held, ending()]);
  await visit(page, user);
  const run = user.run("run", "--profile", "headless", "work");
  await expect(listed(page).getByRole("img", { name: "running" })).toBeVisible();
  await listed(page).click();
  await expect(page.getByRole("main")).toContainText(/Half.*Another dsh is running this session/);
  held.open();
  await run;
  await expect(listed(page).getByRole("img", { name: "running" })).toBeHidden();
});

test("archiving asks before it stops a turn, and any later use restores the session", async ({ page, user, model }) => {
  model.script([delta({ content: "Thinking" }), never], say("Here."), say("There."));
  await visit(page, user);
  await send(page, "go");
  await expect(conversation(page)).toContainText("Thinking");
  await choose(page, "Archive");
  await press(page, "Cancel");
  await expect(page.getByRole("button", { name: "Stop", exact: true })).toBeVisible();
  await choose(page, "Archive");
  await press(page, "Stop and archive");
  await expect(listed(page)).toHaveCount(0);

  await send(page, "again");
  await expect(listed(page)).toHaveCount(1);
  await expect(page.locator(".turn-end")).toHaveCount(2);
  await choose(page, "Archive");
  await expect(listed(page)).toHaveCount(0);
  expect((await user.run("run", "--profile", "headless", "--continue", "and there")).code).toBe(0);
  await expect(listed(page)).toHaveCount(1);
});
