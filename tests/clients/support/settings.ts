// The Settings and Plugins pages.
import type { Page } from "@playwright/test";
import { join } from "node:path";
import type { User } from "./user";
import { press, visit } from "./web";

export const settingsFile = (user: User) => join(user.home, "settings.yaml");

export async function open(page: Page, name: "settings" | "plugins", user: User, ...flags: string[]) {
  const server = await visit(page, user, ...flags);
  await page.getByRole("heading", { level: 1 }).waitFor();
  await page.evaluate((name) => (location.hash = `#/${name}/`), name);
  return server;
}

export const setting = (page: Page, name: string) => page.getByRole("group", { name, exact: true });

export const change = (page: Page, name: string, action = "Change") =>
  setting(page, name).getByRole("button", { name: action }).click();

/** Fills in the open dialog by its labels, and submits it. */
export async function submit(page: Page, fields: Record<string, string>, action = "Save") {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields))
    await dialog
      .getByLabel(new RegExp(`^${label}`))
      .first()
      .fill(value);
  await dialog.getByRole("button", { name: action, exact: true }).click();
}

export async function addProvider(page: Page, fields: Record<string, string>) {
  await press(page, "Add a provider");
  await submit(page, fields, "Add");
}

export const refusal = (page: Page) => page.getByRole("dialog").getByRole("alert");

export const rowLink = (page: Page, id: string) => page.getByRole("table").getByRole("link", { name: id, exact: true });
