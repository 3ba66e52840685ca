// Times opening a session of 2,000 steps, and scrolling through it.
import { call, delta, say } from "./support/model";
import { expect } from "./support/user";
import { conversation, serve, test } from "./support/web";

const [STEPS, RUNS, FRAMES, PIXELS_A_FRAME] = [2000, 7, 600, 60];

const percentile = (values, share) =>
  values.toSorted((one, other) => one - other)[Math.floor(values.length * share)].toFixed(0);

test("a long session", async ({ page, user, model }) => {
  user.patch(["session-invariants", "compaction-basic", "command-compact"].map((id) => ({ id, disabled: true })));
  for (let step = 1; step < STEPS; step++) {
    user.write(`f/${step}.py`, `print("the lines of file ${step}")\n`.repeat(8));
    const words = `Next I will read **file ${step}** of the \`project\`.`.split(/(?<= )/);
    model.script([...words.map((content) => delta({ content })), ...call("read", { file_path: `f/${step}.py` })]);
  }
  model.script(say("All read."));
  model.requests.push = () => 0;
  expect((await user.run("run", "--profile", "headless", "read everything")).code).toBe(0);
  const server = await serve(user);
  await page.goto(server.link.href);

  const opens = [];
  for (let run = 0; run < RUNS; run++) {
    await page.goto(`${server.link.origin}/#/new/`);
    await page.reload();
    const link = page.getByRole("link", { name: "read everything" });
    opens.push(
      await link.evaluate(async (link) => {
        const began = performance.now();
        link.click();
        const isShown = () =>
          [...document.querySelectorAll(".row-reply")].some(
            (row) => row.textContent === "All read." && row.checkVisibility({ visibilityProperty: true }),
          );
        do await new Promise(requestAnimationFrame);
        while (!isShown());
        return performance.now() - began;
      }),
    );
  }
  const frames = await conversation(page).evaluate(
    async (viewport, [count, pixels]) => {
      const times = [];
      while (times.length <= count) {
        viewport.scrollTop -= pixels;
        times.push(await new Promise(requestAnimationFrame));
      }
      return times.slice(1).map((time, index) => time - times[index]);
    },
    [FRAMES, PIXELS_A_FRAME],
  );
  console.log(`open: median ${percentile(opens, 0.5)} ms, first ${opens[0].toFixed(0)} ms`);
  console.log(`frames: median ${percentile(frames, 0.5)} ms, 99th percentile ${percentile(frames, 0.99)} ms`);
});
