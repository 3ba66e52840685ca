import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { say } from "./support/model";
import { expect, KEY } from "./support/user";
import { choose, conversation, press, send, test, visit } from "./support/web";

test("a session is found, renamed, exported, forked and archived", async ({ page, user, model }) => {
  model.script(say("The capital is Ouagadougou."), say("In the copy."));
  expect((await user.run("run", "--profile", "headless", "name a capital")).code).toBe(0);
  await visit(page, user);
  const sidebar = page.getByRole("navigation");
  await page.getByRole("searchbox").fill("OUAGA");
  await sidebar.getByRole("link", { name: "The capital is" }).click();
  await page.getByRole("searchbox").clear();

  await choose(page, "Rename");
  await page.getByLabel("Title").fill("Geography");
  await press(page, "Save");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Geography");
  const [download] = await Promise.all([page.waitForEvent("download"), choose(page, "Export Markdown")]);
  expect(await text(await download.createReadStream())).toContain("Ouagadougou");

  const original = page.url();
  await press(page, "Fork from here");
  await expect(page).not.toHaveURL(original);
  await expect(conversation(page)).toContainText("Ouagadougou");
  await send(page, "and now?");
  await expect(conversation(page)).toContainText("In the copy.");
  await sidebar.getByRole("link", { name: "Geography", exact: true }).click();
  await expect(page.locator(".row-reply")).toHaveCount(1);
  await choose(page, "Archive");
  await expect(sidebar.getByRole("link", { name: "Geography", exact: true })).toBeHidden();
  await press(page, "Archived");
  await expect(sidebar.getByRole("link", { name: "Geography", exact: true })).toBeVisible();
});

test("another workspace is added, and its agent works there", async ({ page, user, model }) => {
  const other = dirname(user.write("../other/file", ""));
  model.script(say("Here."));
  await visit(page, user);
  await press(page, "Add a workspace");
  await page.getByLabel("Path of a folder").fill(`${other}/nowhere`);
  await press(page, "Add");
  await expect(page.getByRole("alert")).toContainText("there is no folder");
  await page.getByLabel("Path of a folder").fill(`${other}/`);
  await press(page, "Add");
  await expect(page.locator(".welcome code")).toHaveText("other");
  await send(page, "where?");
  await expect(conversation(page)).toContainText("Here.");
  expect(model.texts("system")[0]).toContain(other);
});

test("a key and a default model that are set in the page are used at once", async ({ page, user, model }) => {
  delete user.env.DEEPSEEK_API_KEY;
  model.script(say("Hello."));
  const server = await visit(page, user);
  await page.getByRole("link", { name: "Settings" }).click();
  const [key, chosen] = ["DEEPSEEK_API_KEY", "Default model"].map((name) => page.getByRole("group", { name }));
  await expect(key).toContainText("not set");
  await key.getByRole("button", { name: "Change" }).click();
  await page.getByLabel("Key", { exact: true }).fill(` ${KEY} `);
  await press(page, "Save");
  await expect(key).toContainText(".credentials.yaml");
  await chosen.getByRole("button").click();
  await page.getByLabel("Model", { exact: true }).fill("another");
  await press(page, "Save");
  await expect(chosen).toContainText("deepseek-official/another");

  await page.getByRole("link", { name: "New session" }).click();
  await send(page, "hi");
  await expect(conversation(page)).toContainText("Hello.");
  expect([model.requests[0].model, model.requests[0].headers.authorization]).toEqual(["another", `Bearer ${KEY}`]);
  expect(
    JSON.stringify([await server.call("ui.operator/keys"), await server.call("ui.operator/inspect")]),
  ).not.toContain(KEY);
});

test("the page speaks Chinese, goes dark and fits a phone", async ({ page, user, model }) => {
  model.script(say(`${"wide".repeat(100)}\n\n\`\`\`\n${"code ".repeat(100)}\n\`\`\``));
  await page.setViewportSize({ width: 375, height: 700 });
  await visit(page, user);
  await send(page, "hi");
  await expect(conversation(page)).toContainText("code");
  const overflows = (element) => element.scrollWidth > element.clientWidth;
  expect([await page.locator("main").evaluate(overflows), await conversation(page).evaluate(overflows)]).toEqual([
    false,
    false,
  ]);
  await press(page, "Sessions");
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByLabel("Theme").selectOption("dark");
  await page.getByLabel("Language").selectOption("zh");
  await page.reload();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("设置");
  await expect(page.locator("html")).toHaveCSS("background-color", "rgb(23, 24, 28)");
});
