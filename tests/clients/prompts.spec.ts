// No approval or question is answered by accident.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, escalated, say } from "./support/model";
import { expect } from "./support/user";
import { conversation, permission, press, send, test, visit } from "./support/web";

test("the second click of a double click approves nothing", async ({ page, user, model }) => {
  const [first, second] = ["first", "other"].map((name) => join(user.root, name));
  model.script(
    ...[first, second].map((file) => call("bash", { command: `touch ${file}`, ...escalated })),
    say("Done."),
  );
  await page.clock.install();
  await visit(page, user);
  await send(page, "go");
  const [approval, allow] = [
    page.getByRole("region", { name: "Approval" }),
    page.getByRole("button", { name: "Allow once" }),
  ];
  await expect(allow).toBeEnabled();
  // The page's clock stands still, so the second click comes at once however slow this machine is.
  await page.clock.pauseAt(Date.now() + 60_000);
  await allow.click();
  await expect(approval).toContainText(second);
  await page.clock.runFor(300);
  await allow.click({ force: true });
  await page.clock.resume();
  await press(page, "Reject");
  await expect(conversation(page)).toContainText("Done.");
  expect([existsSync(first), existsSync(second)]).toEqual([true, false]);
});

test("an approval shows the lines that a write deletes, and every place that an edit changes", async ({
  page,
  user,
  model,
}) => {
  const file = user.write("../outside.txt", `kept\nprecious\n${"filler\n".repeat(20)}precious\n`);
  model.script(
    call("read", { file_path: file }),
    call("edit", { file_path: file, old_string: "precious", new_string: "cheap", replace_all: true, ...escalated }),
    call("write", { file_path: file, content: "kept\nnew\n", ...escalated }),
  );
  await visit(page, user);
  await send(page, "go");
  const approval = page.getByRole("region", { name: "Approval" });
  await expect(approval.locator("ins")).toHaveText(["cheap", "cheap"]);
  await press(page, "Reject");
  await expect(approval.locator("ins")).toHaveText(["new"]);
  await expect(approval.locator("del")).toHaveText(["precious", ...Array(20).fill("filler"), "precious"]);
});

test("a note goes with the option beside it, and the options stay in sight", async ({ page, user, model }) => {
  model.script(call("exit_plan_mode", { plan: `# Rewrite\n${"- a step\n".repeat(80)}` }), say("Going ahead."));
  await visit(page, user);
  await permission(page).selectOption("plan");
  await send(page, "plan it");
  const approve = page.getByRole("radio", { name: "Approve" });
  await expect(page.getByRole("heading", { name: "Rewrite" })).toBeVisible();
  await expect(approve).toBeInViewport();
  await approve.check();
  await page.getByLabel("In your own words").fill("looks good");
  await press(page, "Answer");
  await expect(conversation(page)).toContainText("Going ahead.");
  expect(model.texts("tool")[0]).toMatch(/approved the plan.*looks good/);
  await expect(permission(page)).toHaveValue("workspace-write");
});

test("a blank answer is not sent, and a typed one outlasts leaving the page", async ({ page, user, model }) => {
  const questions = ["Name?", "Licence?"].map((question) => ({ id: question, question }));
  model.script(call("ask_user_question", { questions }), say("Thanks."));
  const server = await visit(page, user);
  await send(page, "ask");
  const words = page.getByLabel("In your own words");
  await expect(words.first()).toBeEnabled();
  await expect(page.getByRole("button", { name: "Answer" })).toBeDisabled();
  const [{ id }] = (await server.call("ui.prompts/watch", { seen: 0 })).forms;
  await expect(server.call("ui.prompts/fill", { id, answers: [] })).rejects.toThrow("BLANK_ANSWER");

  await words.first().fill("otter");
  await page.keyboard.press("Enter");
  await expect(words.last()).toBeFocused();
  await page.getByRole("link", { name: "Settings" }).click();
  await page.goBack();
  await page.reload();
  await expect(words.first()).toHaveValue("otter");
  await words.last().fill("MIT");
  await page.keyboard.press("Enter");
  await expect(conversation(page)).toContainText("Thanks.");
  expect(JSON.parse(model.texts("tool")[0]).answers.map(({ custom }) => custom)).toEqual(["otter", "MIT"]);
});
