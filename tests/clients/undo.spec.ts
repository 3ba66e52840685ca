import { call, say } from "./support/model";
import { expect } from "./support/user";
import { conversation, press, send, test, visit } from "./support/web";

test("a command's changes are shown, undone and redone, and what is not covered is named", async ({
  page,
  user,
  model,
}) => {
  user.write("a b.txt", "kept\n-- old\n");
  user.write("big.bin", "x".repeat(33 << 20));
  const command = "printf 'kept\\n<b>new</b>\\n' > 'a b.txt'";
  model.script(call("bash", { command, description: "edit" }), say("Done."));
  await visit(page, user);
  await send(page, "edit it");
  await expect(conversation(page).locator(".notice")).toHaveText(/^Undo does not cover .*big\.bin$/);

  await press(page, "Show this turn's changes");
  const patch = page.getByRole("region", { name: "a b.txt" });
  await expect(patch.locator("del")).toHaveText("-- old");
  await expect(patch.locator("ins")).toHaveText("<b>new</b>");

  await press(page, "Session");
  await press(page, "Undo the last changes");
  await expect(page.locator(".command").last()).toContainText("restored a b.txt");
  expect(user.read("a b.txt")).toBe("kept\n-- old\n");

  await send(page, "/redo");
  await expect(page.locator(".command").last()).toContainText("Redid turn 1");
  expect(user.read("a b.txt")).toBe("kept\n<b>new</b>\n");
});
