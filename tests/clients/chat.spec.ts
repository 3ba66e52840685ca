import { existsSync } from "node:fs";
import { join } from "node:path";
import { call, delta, ending, escalated, gate, never, say } from "./support/model";
import { expect } from "./support/user";
import { attach, conversation, press, send, serve, test, visit } from "./support/web";

test("a task shows its diff, and waits for each approval", async ({ page, user, model }) => {
  user.write("sum.py", "def add(a, b):\n    return a - b\n");
  const [allowed, refused] = ["allowed", "refused"].map((name) => join(user.root, name));
  model.script(
    call("read", { file_path: "sum.py" }),
    call("edit", { file_path: "sum.py", old_string: "a - b", new_string: "a + b" }),
    call("bash", { command: `touch ${allowed}`, ...escalated }),
    call("write", { file_path: refused, content: "proposed line\n", ...escalated }),
    say("It **adds** now."),
  );
  await visit(page, user);
  await send(page, "fix add");
  await expect(page.locator("del")).toHaveText("    return a - b");
  await expect(page.locator("ins")).toHaveText("    return a + b");

  const approval = page.getByRole("region", { name: "Approval" });
  await expect(approval).toContainText(`touch ${allowed}`);
  await page.reload();
  await expect(page.getByRole("navigation")).toContainText("Waiting");
  expect(existsSync(allowed)).toBe(false);
  await press(page, "Allow once");
  await expect(approval.locator("ins")).toHaveText("proposed line");
  await approval.getByRole("textbox").fill("not that file");
  await press(page, "Reject");
  await expect(conversation(page)).toContainText("I refused that call of write: not that file");
  await expect(conversation(page).locator("strong")).toHaveText("adds");
  expect([existsSync(allowed), existsSync(refused), user.read("sum.py")]).toEqual([
    true,
    false,
    "def add(a, b):\n    return a + b\n",
  ]);

  await expect(page.locator(".context")).toContainText("1.2K /");
  await press(page, "Events");
  await expect(page.locator(".totals")).toContainText("5 requests6K tokens in");
});

test("a steer joins the turn, and a queued message gets its own or is taken back", async ({ page, user, model }) => {
  const held = gate();
  model.script([delta({ content: "Working" }), held, ending()], say("Steered."), say("Second turn."));
  await visit(page, user);
  await send(page, "first");
  await expect(conversation(page)).toContainText("Working");
  const queue = page.getByRole("list", { name: "Queue" }).getByRole("listitem");
  await send(page, "never mind");
  await send(page, "later");
  await send(page, "use tabs", "Control+Enter");
  await expect(queue).toHaveText(["Steeringuse tabs", "Queuednever mind", "Queuedlater"]);
  await queue.nth(1).getByRole("button", { name: "Remove" }).click();
  await expect(queue).toHaveCount(2);
  held.open();
  await expect(page.locator(".turn-end")).toHaveCount(2);
  expect(model.requests.map(({ messages }) => messages.at(-1).content)).toEqual(["first", "use tabs", "later"]);
  await expect(queue).toHaveCount(0);
});

test("a reload in mid-stream loses nothing, and a cancel keeps what was said", async ({ page, user, model }) => {
  const held = gate();
  model.script(
    [delta({ reasoning_content: "Pondering" }), delta({ content: "one " }), held, delta({ content: "two" }), never],
    say("Again."),
  );
  await visit(page, user);
  await send(page, "count");
  await expect(conversation(page)).toContainText("Pondering");
  await page.getByRole("textbox", { name: "Message" }).fill("a draft");
  await page.reload();
  await expect(page.locator(".row-reply")).toHaveText("one");
  held.open();
  await expect(page.locator(".row-reply")).toHaveText("one two");
  await expect(page.getByRole("textbox", { name: "Message" })).toHaveValue("a draft");
  await press(page, "Stop");
  await expect(page.locator(".turn-end")).toContainText("cancelled");
  await send(page, "go on");
  await expect(page.locator(".row-reply")).toHaveText(["one two", "Again."]);
});

for (const [signal, outcome] of [
  ["SIGTERM", "cancelled"],
  ["SIGKILL", "interrupted"],
]) {
  test(`a session goes on after ${signal} and a new start`, async ({ page, user, model }) => {
    model.script(say("Noted."), [delta({ content: "Half" }), never], say("It was 42."));
    const first = await visit(page, user);
    await send(page, "remember 42");
    await expect(conversation(page)).toContainText("Noted.");
    await send(page, "stall");
    await expect(conversation(page)).toContainText("Half");
    first.child.kill(signal);
    await first.child.ended;
    await expect(page.getByRole("status")).toContainText("can't be reached");

    const second = await serve(user, "--port", first.link.port);
    await expect(page.getByRole("status")).toContainText("Open the link");
    await page.goto(second.link.href);
    await expect(page.locator(".turn-end").last()).toContainText(outcome);
    await send(page, "what was it?");
    await expect(page.locator(".row-reply").last()).toHaveText("It was 42.");
    expect(model.texts("user")).toEqual(expect.arrayContaining(["remember 42", "stall", "what was it?"]));
  });
}

test("a plan is reviewed and a question answered, by keyboard", async ({ page, user, model }) => {
  const options = [{ label: "Tabs" }, { label: "Spaces" }];
  model.script(
    call("ask_user_question", { questions: [{ id: "q", question: "Which?", options }] }),
    call("exit_plan_mode", { plan: "# Reindent\nAll of it." }),
    say("Done."),
  );
  await visit(page, user);
  await page.getByLabel("Permission").selectOption("plan");
  await expect(page.getByLabel("Permission")).toHaveValue("plan");
  await send(page, "plan it");
  await expect(page.getByRole("radio", { name: "Tabs" })).toBeEnabled();
  await page.getByRole("radio", { name: "Tabs" }).press("ArrowDown");
  await page.keyboard.press("Enter");
  const form = page.getByRole("form", { name: "Question" });
  await expect(form.getByRole("heading", { name: "Reindent" })).toBeVisible();
  expect(model.texts("tool")[0]).toContain("Spaces");
  await expect(form.getByRole("radio").first()).toBeEnabled();
  await form.getByRole("radio").first().press("Space");
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Permission")).toHaveValue("workspace-write");
});

test("pickers, commands, files and images reach the agent", async ({ page, user, model }) => {
  user.write("src/parser.rs", "");
  user.write("target/parser.o", "");
  user.write(".ignore", "target");
  user.patch([{ id: "llm-deepseek", config: { models: [{ id: "seer", inputModalities: ["text", "image"] }] } }]);
  model.script(say("Seen."));
  await visit(page, user);
  await press(page, "Model");
  await press(page, "seer");
  await press(page, "Use this model");
  await expect(page.getByRole("button", { name: "Model", exact: true })).toHaveText("seer");
  await page.getByLabel("Effort").selectOption("max");
  await page.getByLabel("Preset").selectOption("minimal");
  await expect(page.getByLabel("Preset")).toHaveValue("minimal");
  await attach(page);
  await page.getByRole("textbox", { name: "Message" }).pressSequentially("see @pars");
  const suggestions = page.getByRole("listbox").getByRole("option");
  await expect(suggestions).toHaveText(["@src/parser.rs"]);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(conversation(page).getByRole("img", { name: "dot.png" })).toHaveAttribute("src", /^data:image\//);
  await expect(conversation(page)).toContainText("Seen.");
  const [request] = model.requests;
  expect([request.model, request.reasoning_effort, request.tools.length]).toEqual(["seer", "max", 2]);
  expect(JSON.stringify(request.messages.slice(-2))).toMatch(/see @src\/parser.rs.*data:image/);

  await page.getByRole("textbox", { name: "Message" }).pressSequentially("/perm");
  await suggestions.getByText("/permission").click();
  await page.keyboard.type("read-only\n");
  await expect(page.getByLabel("Permission")).toHaveValue("read-only");
  await send(page, "/permission all");
  await expect(page.getByRole("alert")).toContainText("is not one of the presets");
  await expect(page.getByRole("textbox", { name: "Message" })).toHaveValue("/permission all");
});

test("todos, jobs, workflows, subagents and the goal are shown beside the conversation", async ({
  page,
  user,
  model,
}) => {
  model.script(
    call("todo_write", { todos: [{ content: "Measure", status: "in_progress" }] }),
    call("bash", { command: "sleep 600", run_in_background: true }),
    call("workflow", {
      script: "phase('Survey'); return agent('look', {label: 'Scout'})",
      meta: { name: "audit", description: "Looks" },
    }),
    say("Nothing found."),
    say("All set."),
    [never],
  );
  await visit(page, user);
  await send(page, "go");
  await expect(conversation(page)).toContainText("All set.");
  await send(page, "/goal ship it");
  const progress = page.getByRole("complementary", { name: "Progress" });
  await expect(progress.locator("section")).toContainText([
    /active.*ship it/,
    "Measure",
    "audit completed · 1/1",
    "sleep 600",
    "Scout",
  ]);
  await press(page, "Pause");
  await press(page, "Stop the job");
  await expect(progress).toContainText(/paused.*killed/);
  await progress.getByRole("link", { name: "Scout" }).click();
  await expect(conversation(page)).toContainText("Nothing found.");
  await expect(page.getByRole("link", { name: "Go to its parent" })).toBeVisible();
});

test("an approval can last for the session", async ({ page, user, model }) => {
  const file = join(user.root, "outside");
  const append = () => call("bash", { command: `echo x >> ${file}`, ...escalated });
  model.script(append(), append(), say("Twice."));
  await visit(page, user);
  await send(page, "append twice");
  await expect(page.getByRole("button", { name: "Always allow in this project" })).toBeVisible();
  await press(page, "Allow for this session");
  await expect(conversation(page)).toContainText("Twice.");
  expect(user.read(file)).toBe("x\nx\n");
  await expect(page.locator(".decision b")).toHaveText(["Allowed for this session", "Allowed by an earlier answer"]);
});
