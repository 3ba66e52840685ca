import { call, say } from "./support/model";
import { expect } from "./support/user";
import { press, send, serve, test, visit } from "./support/web";

test("a plugin has its card, and the plugins page shows its denials, its reload and its end", async ({
  page,
  user,
  model,
}) => {
  user.patch([{ insert: [user.plugin()] }]);
  model.script(call("forecast", { city: "Oslo" }), say("Fine."));
  const server = await visit(page, user);
  await send(page, "weather?");
  await expect(page.locator(".card .summary")).toContainText("forecastWeather in Oslo");
  await expect(page.locator(".card td")).toHaveText(["Oslo", "sunny"]);

  await page.getByRole("link", { name: "Plugins" }).click();
  await page.getByRole("group", { name: "Wiring" }).getByRole("link", { name: "forecast" }).click();
  const details = page.getByRole("complementary", { name: "forecast" });
  await expect(details).toContainText(
    /active.*MB.*Denials.*http http:\/\/127.0.0.1:9.*acme:weather\/forecast.*Calls on.*tools/,
  );
  const sky = () => server.call("acme.weather.forecast/skyAt", { place: { city: "Rome" } });
  for (const reload of [() => user.plugin((source) => source.replace("sunny", "foggy")), () => press(page, "Reload")]) {
    const started = await details.locator("time").getAttribute("datetime");
    await reload();
    await expect(details.locator("time")).not.toHaveAttribute("datetime", started);
    await expect(details.locator("h2")).toContainText("active");
    await expect(details).toContainText("Denials");
    expect(await sky()).toBe("foggy in Rome");
  }

  await press(page, "Disable");
  await expect(details.locator("h2")).toContainText("disabled");
  await expect(sky()).rejects.toThrow("UNKNOWN_METHOD");
  await press(page, "Enable");
  await expect(details.locator("h2")).toContainText("active");
  expect(await sky()).toBe("foggy in Rome");
});

test("a change that would lose live state or strand a row is refused", async ({ user }) => {
  const server = await serve(user);
  await expect(server.call("ui.operator/reload", { row: "llm" })).rejects.toThrow("holds live state");
  await expect(server.call("ui.operator/setDisabled", { row: "fs-sandbox", disabled: true })).rejects.toThrow(
    "can't start without",
  );
  await expect(server.call("ui.operator/reload", { row: "nothing" })).rejects.toThrow("no row nothing");
  const { rows } = await server.call("ui.operator/inspect");
  expect(rows.find(({ id }) => id === "fs-sandbox").state).toBe("active");
});

test("hostile text of every kind stays text", async ({ page, user, model }) => {
  const hostile = (where) =>
    `<img src="http://127.0.0.1:9/x" onerror="alert(1)"><script>alert(2)</script><i id=${where}>`;
  const markdown = "![pixel](http://127.0.0.1:9/p.png) [run](javascript:alert(3))";
  const ports = [];
  page.on("request", (request) => ports.push(new URL(request.url()).port));
  user.patch([{ insert: [user.plugin()] }]);
  user.write("page.html", hostile("file"));
  model.untooled = say("<i id=title>");
  model.script(
    [{ choices: [{ delta: { reasoning_content: hostile("thought") } }] }, ...call("read", { file_path: "page.html" })],
    call("edit", { file_path: "page.html", old_string: hostile("file"), new_string: hostile("diff") }),
    call("grep", { pattern: "<i id=diff>" }),
    call("<i id=tool>", { text: hostile("argument") }),
    call("forecast", { city: `${hostile("card")}\n\n${markdown}` }),
    call("todo_write", { todos: [{ content: hostile("todo"), status: "pending" }] }),
    call("ask_user_question", {
      questions: [
        { id: "q", header: "<i id=header>", question: hostile("question"), options: [{ label: hostile("choice") }] },
      ],
    }),
    call("bash", {
      command: `echo '${hostile("command")}' # \u202e`,
      sandbox_permissions: "danger-full-access",
      justification: hostile("reason"),
    }),
    say(`${hostile("reply")}\n\n${markdown}\n\n\`\`\`html\n${hostile("code")}\n\`\`\``),
  );
  await page.setViewportSize({ width: 1280, height: 4000 });
  const server = await visit(page, user);
  async function expectText(...places) {
    for (const place of places) await expect(page.locator("body")).toContainText(`<i id=${place}>`);
    await expect(page.locator("#app :is(i, img, script, [onerror], [href^='javascript'])")).toHaveCount(0);
  }
  await send(page, hostile("prompt"));
  await expectText("header", "question", "choice");
  await press(page, "Dismiss");
  await expectText("reason");
  await expect(page.getByRole("region", { name: "Approval" })).toContainText("# \\u{202e}");
  await press(page, "Allow once");
  await expect(page.locator(".turn-end")).toBeVisible();
  const collapsed = page.locator("[aria-expanded=false]");
  while (await collapsed.count()) await collapsed.first().click();
  await expectText(
    "title",
    "prompt",
    "thought",
    "file",
    "diff",
    "tool",
    "argument",
    "card",
    "todo",
    "command",
    "reply",
    "code",
  );
  await page.getByRole("searchbox").fill("id=reply");
  await expect(page.locator(".hit")).toContainText("<i id=reply>");
  await press(page, "Events");
  await page.getByRole("button", { name: "assistant/message" }).last().click();
  await expectText("code");
  expect(new Set(ports)).toEqual(new Set([server.link.port]));
});
