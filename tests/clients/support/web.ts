// `dsh web`, and a page on it.
import type { Page } from "@playwright/test";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, test as base, type User } from "./user";

export async function serve(user: User, ...flags: string[]) {
  const child = user.start("web", "--port", "0", ...flags);
  const failed = child.ended.then(({ err }) => Promise.reject(new Error(err)));
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), failed]);
  const link = new URL(line.replace("dsh web: ", ""));
  const token = link.hash.replace("#token=", "");
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const post = (method: string, args = {}, init = {}) =>
    fetch(`${link.origin}/api/${method}`, { method: "POST", headers, body: JSON.stringify({ args }), ...init });
  async function call(method: string, args = {}) {
    const { result, error } = await (await post(method, args)).json();
    if (error) throw new Error(`${error.code}: ${error.message}`);
    return result;
  }
  return { child, link, token, headers, post, call };
}

/**
 * The page fails the test if a script throws, the content security policy blocks anything, or it requests another host.
 */
export const test = base.extend({
  page: async ({ page }, use) => {
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on(
      "console",
      (message) => message.text().includes("Content Security Policy") && problems.push(message.text()),
    );
    page.on(
      "request",
      (request) => /^(http:\/\/127\.0\.0\.1:|data:|blob:)/.test(request.url()) || problems.push(request.url()),
    );
    await use(page);
    expect(problems).toEqual([]);
  },
});

export async function visit(page: Page, user: User, ...flags: string[]) {
  const server = await serve(user, ...flags);
  await page.goto(server.link.href);
  return server;
}

export async function send(page: Page, text: string, key = "Enter") {
  await composer(page).fill(text);
  await page.keyboard.press(key);
}

export const conversation = (page: Page) => page.getByRole("log", { name: "Conversation" });

export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();

export const composer = (page: Page) => page.getByRole("textbox", { name: "Message" });

export const progress = (page: Page) => page.getByRole("complementary", { name: "Progress" });

export const permission = (page: Page) => page.getByRole("combobox", { name: "Permission", exact: true });

/** Picks an entry of the session's menu. */
export const choose = (page: Page, name: string) => press(page, "Session").then(() => press(page, name));

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);

export async function attach(page: Page, name = "dot.png") {
  await page.locator("input[type=file]").setInputFiles({ name, mimeType: "image/png", buffer: PIXEL });
  await expect(page.locator(".uploads").getByRole("img", { name })).toBeVisible();
}
