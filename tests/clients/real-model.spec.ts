// The page against a model server that is not scripted. CONTRIBUTING.md says how to start one.
import { expect } from "./support/user";
import { conversation, send, test, visit } from "./support/web";

const { MODEL_URL, MODEL = "local" } = process.env;

test("a real model runs a command, and its answer streams into the page", async ({ page, user }) => {
  test.skip(!MODEL_URL, "set MODEL_URL to an OpenAI-compatible server on this machine");
  await visit(page, user, "--base-url", MODEL_URL, "--model", MODEL);
  // The smallest models need the shortest prompt.
  await page.getByLabel("Preset").selectOption("minimal");
  await send(page, "Run the shell command: echo hello");
  await expect(conversation(page).locator(".output").first()).toContainText("hello");
  await expect(page.locator(".turn-end")).toContainText("completed");
  await expect(page.locator(".row-reply").last()).not.toBeEmpty();
  await page.reload();
  await expect(conversation(page).locator(".output").first()).toContainText("hello");
});
