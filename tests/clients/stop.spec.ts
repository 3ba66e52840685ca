// Stop, and the narrower modes, end what is running.
import { execFileSync } from "node:child_process";
import { call, delta, never, say } from "./support/model";
import { expect, type User } from "./support/user";
import { choose, conversation, permission, press, progress, send, test, visit } from "./support/web";

/** A command that holds a lock on `name` for as long as it lives, which shows from outside the sandbox. */
const holding = (name: string) => `flock ${name} sleep 600`;
const job = (name: string) => call("bash", { command: holding(name), run_in_background: true });
const subagent = (prompt: string) => call("subagent", { description: prompt, prompt, run_in_background: true });

function isAlive(user: User, name: string): boolean {
  try {
    execFileSync("flock", ["--nonblock", name, "true"], { cwd: user.ws });
    return false;
  } catch {
    return true;
  }
}

test("Stop ends the turn, its subagents and its jobs, and nothing wakes the agent", async ({ page, user, model }) => {
  model.script(job("own"), subagent("Scout"), [delta({ content: "Thinking" }), never], say("Back."), say("Next."));
  model.scriptFor("Scout", job("childs"), [never]);
  await visit(page, user);
  await send(page, "go");
  await expect(conversation(page)).toContainText("Thinking");
  await expect
    .poll(() => [isAlive(user, "own"), isAlive(user, "childs"), model.requests.length])
    .toEqual([true, true, 5]);
  await send(page, "held");
  await expect(page.getByRole("list", { name: "Queue" })).toContainText("held");

  await press(page, "Stop");
  await expect(progress(page)).toContainText(/killed.*Scout.*cancelled/);
  await expect(page.getByRole("button", { name: "Stop", exact: true })).toBeHidden();
  await expect.poll(() => [isAlive(user, "own"), isAlive(user, "childs")]).toEqual([false, false]);
  await expect(page.getByRole("list", { name: "Queue" })).toContainText("held");
  expect(model.requests).toHaveLength(5);

  await send(page, "go on");
  await expect(conversation(page)).toContainText("Next.");
  expect(model.texts("user").filter((text) => text.includes("The user stopped it"))).toHaveLength(2);
});

test("a subagent and a job are each stopped alone, and the model is told", async ({ page, user, model }) => {
  model.script(job("kept"), job("stopped"), subagent("Scout"), subagent("Tester"), say("Started."), say("Noted."));
  model.scriptFor("Scout", [never]);
  model.scriptFor("Tester", [never]);
  await visit(page, user);
  await send(page, "go");
  await expect(conversation(page)).toContainText("Started.");
  await expect.poll(() => [isAlive(user, "kept"), isAlive(user, "stopped")]).toEqual([true, true]);
  const row = (text: string) => progress(page).getByRole("listitem").filter({ hasText: text });
  await row("flock stopped").getByRole("button", { name: "Stop the job" }).click();
  await row("Scout").getByRole("button", { name: "Stop the subagent" }).click();
  await expect(progress(page).getByRole("listitem")).toContainText(["running", "killed", "cancelled", "running"]);
  expect([isAlive(user, "kept"), isAlive(user, "stopped")]).toEqual([true, false]);

  await send(page, "what happened?");
  await expect(conversation(page)).toContainText("Noted.");
  await expect(page.locator(".turn-end")).toHaveCount(2);
  expect(model.texts("user").join("\n")).toMatch(/bash-2[^]*The user stopped it[^]*Scout[^]*The user stopped it/);
});

test("plan mode ends what could still change files", async ({ page, user, model }) => {
  const detached = call("bash", { command: `${holding("detached")} >/dev/null 2>&1 &` });
  model.script(job("job"), detached, say("Started."), call("bash", { command: "echo still-works" }), say("Planned."));
  await visit(page, user);
  await send(page, "go");
  await expect(conversation(page)).toContainText("Started.");
  await expect.poll(() => [isAlive(user, "job"), isAlive(user, "detached")]).toEqual([true, true]);
  await permission(page).selectOption("plan");
  await expect.poll(() => [isAlive(user, "job"), isAlive(user, "detached")]).toEqual([false, false]);
  await expect(progress(page)).toContainText("killed");
  await send(page, "plan");
  await expect(conversation(page)).toContainText("Planned.");
  expect(model.texts("user").join()).toContain("narrowed the sandbox to read-only");
  expect(model.texts("tool").at(-1)).toBe("still-works\n");
});

test("Esc stops a turn wherever the focus is, unless it closes something", async ({ page, user, model }) => {
  model.script([delta({ content: "Thinking" }), never]);
  await visit(page, user);
  await send(page, "go");
  await conversation(page).getByText("Thinking").click();
  await choose(page, "Rename");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
  await send(page, "still running");
  await expect(page.getByRole("list", { name: "Queue" })).toContainText("still running");
  await expect(page.locator(".turn-end")).toHaveCount(0);
  await conversation(page).getByText("Thinking").click();
  await page.keyboard.press("Escape");
  await expect(page.locator(".turn-end")).toContainText("cancelled");
});
