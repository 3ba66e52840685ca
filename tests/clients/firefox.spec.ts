// The main path, in a second browser. Puppeteer drives it, since Playwright needs a Firefox with its own patches.
import { join } from "node:path";
import puppeteer, { type Page } from "puppeteer-core";
import { call, delta, escalated, never, say } from "./support/model";
import { expect, test as base } from "./support/user";
import { serve } from "./support/web";

// Firefox contacts its vendor in the background. A proxy that leads nowhere stops that, and is not used for loopback.
const extraPrefsFirefox = {
  "network.proxy.type": 1,
  "network.proxy.socks": "127.0.0.1",
  "network.proxy.socks_port": 1,
  "network.proxy.socks5_remote_dns": true,
  "network.proxy.failover_direct": false,
  "network.proxy.allow_bypass": false,
  "network.dns.disabled": true,
};

const test = base.extend<{ firefox: Page }>({
  firefox: async ({ user }, use) => {
    const env = { ...user.env, LD_LIBRARY_PATH: process.env.FIREFOX_LIBRARIES };
    const browser = await puppeteer.launch({
      browser: "firefox",
      executablePath: process.env.FIREFOX,
      extraPrefsFirefox,
      env,
    });
    const [page, errors] = [await browser.newPage(), []];
    await use(page.on("pageerror", (error) => errors.push(error)) as Page);
    await browser.close();
    expect(errors).toEqual([]);
  },
});

test("in Firefox, a draft outlasts a reload, and its task edits, asks and stops", async ({ firefox, user, model }) => {
  user.write("sum.py", "a - b\n");
  const outside = join(user.root, "outside");
  model.script(
    call("read", { file_path: "sum.py" }),
    call("edit", { file_path: "sum.py", old_string: "-", new_string: "+" }),
    call("bash", { command: `echo $((6 * 7)) | tee ${outside}`, ...escalated }),
    say("It **adds** now."),
    [delta({ content: "Thinking" }), never],
  );
  const shown = (selector: string) =>
    expect.poll(() => firefox.$$eval(selector, (found) => found.map(({ textContent }) => textContent.trim())));
  await firefox.goto((await serve(user, "--permission", "read-only")).link.href);
  await shown("[aria-label=Permission] option").toContain("Workspace");
  await firefox.select("[aria-label=Permission]", "workspace-write");
  await firefox.type("textarea", "fix it");
  await firefox.reload();
  await firefox.waitForSelector("textarea:focus");
  await firefox.keyboard.press("Enter");
  await shown("ins").toEqual(["a + b"]);
  await shown(".prompt .primary:enabled").toEqual(["Allow once"]);
  await firefox.click(".prompt .primary");
  await shown(".output").toEqual(["42"]);
  await shown("strong").toEqual(["adds"]);
  expect([user.read("sum.py"), user.read(outside)]).toEqual(["a + b\n", "42\n"]);

  await firefox.type("textarea", "more\n");
  await shown(".row-reply").toContain("Thinking");
  await firefox.keyboard.press("Escape");
  await shown(".turn-end").toContainEqual(expect.stringContaining("cancelled"));
});
