import { Store } from "../store";

export type Page = "new" | "session" | "plugins" | "settings";

export const href = (page: Page, subject = ""): string => `#/${page}/${encodeURIComponent(subject)}`;

export const go = (page: Page, subject?: string): void => void (location.hash = href(page, subject));

function read(): { page: string; subject: string } {
  const [, page = "", subject = ""] = location.hash.split("/");
  // The route is saved so that the new link after a restart leads back to the same page.
  if (page) sessionStorage.setItem("dsh.route", location.hash);
  return { page, subject: new URLSearchParams(`subject=${subject}`).get("subject")! };
}

export const route = new Store(read());

addEventListener("hashchange", () => route.set(read()));
