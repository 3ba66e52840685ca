// The page shows what is going on.
import { call, delta, ending, escalated, gate, never, say } from "./support/model";
import { expect } from "./support/user";
import { attach, composer, conversation, press, progress, send, serve, test, visit } from "./support/web";

const untilFile = (name: string) => `until [ -e ${name} ]; do sleep 0.05; done`;

test("a command and a job show their output as it comes, and a failure is marked", async ({ page, user, model }) => {
  model.script(
    call("bash", { command: `printf 'job-%s\\n' began; ${untilFile("go")}; exit 3`, run_in_background: true }),
    call("bash", { command: `printf '\\033[31m%s-way\\033[0m\\n' half; ${untilFile("go")}; seq 400; exit 2` }),
    say("Failed."),
    say("The job too."),
  );
  await visit(page, user);
  await send(page, "go");
  const [card, job] = [page.locator(".card").nth(1), progress(page).getByRole("listitem")];
  await expect(card.locator(".output")).toHaveText("half-way");
  await job.getByRole("button", { name: "printf" }).click();
  await expect(job.locator(".output")).toHaveText("job-began");

  user.write("go", "");
  await expect(card.locator(".summary")).toContainText(/exit code 2.*failed/);
  await expect(job).toContainText(/failed.*exit code: 3.*job-began/);
  const hidden = await card.locator(".output").evaluate((output) => {
    const [outer, inner] = [output, output.firstElementChild].map((box) => box.getBoundingClientRect());
    return { above: outer.top - inner.top > 1000, below: inner.bottom - outer.bottom > 1 };
  });
  expect(hidden).toEqual({ above: true, below: false });
});

test("the view says when it does not follow, and sending goes to the end", async ({ page, user, model }) => {
  const held = gate();
  const long = (last: string) => delta({ content: `${"A line.\n\n".repeat(60)}${last}` });
  user.write("file.txt", "line\n".repeat(100));
  model.script(call("read", { file_path: "file.txt" }), [held, long("First end."), ending()], say("Second end."));
  await visit(page, user);
  await send(page, "go");
  await expect(page.locator(".card .summary")).toContainText(" ms");
  await page.locator(".card .summary").click();
  held.open();
  const [toEnd, end] = [
    page.getByRole("button", { name: "Go to the end" }),
    conversation(page).getByText("First end."),
  ];
  await expect(end).toBeAttached();
  // Either is right, as long as the page does not stay behind in silence.
  await expect(async () => (await toEnd.isVisible()) || expect(end).toBeInViewport({ timeout: 100 })).toPass();

  await conversation(page).evaluate((log) => log.scrollTo(0, 0));
  await expect(toEnd).toBeVisible();
  await send(page, "more");
  await expect(conversation(page).getByText("Second end.")).toBeInViewport();
  await expect(toEnd).toBeHidden();
});

test("waiting for the model and compacting show a sign of life, and the cost counts subagents", async ({
  page,
  user,
  model,
}) => {
  user.patch([
    { id: "llm-deepseek", config: { models: [{ id: "deepseek-flash", cost: { input: 1000, output: 0 } }] } },
  ]);
  const held = gate();
  const child = call("subagent", { description: "Scout", prompt: "Scout", run_in_background: false });
  model.script([held, ...child], say("word ".repeat(20_000)), say("Short."), [never]);
  model.scriptFor("Scout", say("Nothing."));
  await visit(page, user);
  await send(page, "go");
  await expect(page.locator(".activity")).toContainText("Waiting for the model");
  held.open();
  await expect(page.locator(".cost")).toHaveText("$3.60");
  await expect(page.locator(".activity")).toBeHidden();

  await send(page, "more");
  await expect(page.locator(".row-reply").last()).toHaveText("Short.");
  await expect(page.locator(".activity")).toBeHidden();
  model.untooled = [never];
  await send(page, "/compact ");
  await expect(page.locator(".activity")).toContainText("Summarising");
  await press(page, "Stop");
  await expect(page.locator(".activity")).toBeHidden();
});

test("a reply that a kill cut short is still shown", async ({ page, user, model }) => {
  model.script([delta({ content: "Half a reply" }), never]);
  const first = await visit(page, user);
  await send(page, "go");
  await expect(conversation(page)).toContainText("Half a reply");
  const id = decodeURIComponent(page.url().split("/").at(-1));
  await expect
    .poll(async () => (await user.run("sessions", "export", id, "--format", "jsonl")).out)
    .toContain("Half a");
  first.child.kill("SIGKILL");
  await first.child.ended;
  await page.goto((await serve(user, "--port", first.link.port)).link.href);
  await expect(page.locator(".turn-end")).toContainText("interrupted");
  await expect(conversation(page)).toContainText("Half a reply");
});

test("a goal names its session, and offers either Pause or Resume", async ({ page, user, model }) => {
  model.script([never]);
  await visit(page, user);
  await send(page, "/goal ship the parser");
  await expect(page.getByRole("heading", { level: 1 })).toContainText("ship the parser");
  await expect(progress(page).getByRole("button")).toHaveText(["Pause", "Clear"]);
  await press(page, "Stop");
  await expect(progress(page).getByRole("button")).toHaveText(["Resume", "Clear"]);
});

test("on a phone, Stop, Send and the permission stay in reach however full the page is", async ({
  page,
  user,
  model,
}) => {
  const todos = Array.from({ length: 12 }, (_, index) => ({ content: `Step ${index}`, status: "pending" }));
  model.script(call("todo_write", { todos }), call("bash", { command: "echo long\n".repeat(60), ...escalated }));
  await page.setViewportSize({ width: 360, height: 640 });
  await visit(page, user);
  await send(page, "go");
  await expect(page.getByRole("region", { name: "Approval" })).toBeVisible();
  await attach(page);
  await send(page, "");
  await expect(page.getByRole("list", { name: "Queue" }).getByRole("img", { name: "dot.png" })).toBeAttached();
  await composer(page).fill("a long draft\n".repeat(30));
  for (const name of ["Stop", "Add to the queue"])
    await expect(page.getByRole("button", { name, exact: true })).toBeInViewport({ ratio: 1 });
  const picker = page.getByRole("combobox", { name: "Permission" });
  await expect(picker).toBeInViewport({ ratio: 1 });
  expect((await picker.boundingBox()).width).toBeGreaterThan(80);
  await expect(page.getByRole("region", { name: "Approval" }).getByText("It lies outside")).toBeInViewport();
  await press(page, "Reject");
});
