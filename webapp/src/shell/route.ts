import { Store } from "../store";

export type Page = "new" | "session" | "panel" | "plugins" | "settings";

export const href = (page: Page, subject = ""): string => `#/${page}/${encodeURIComponent(subject)}`;

/** The route changes at once, so that no key goes to the page that is being left. */
export function go(page: Page, subject?: string): void {
  location.hash = href(page, subject);
  route.set(read());
}

function read(): { page: string; subject: string } {
  const [, page = "", subject = ""] = location.hash.split("/");
  // The route is saved so that the new link after a restart leads back to the same page.
  if (page) sessionStorage.setItem("dsh.route", location.hash);
  return { page, subject: new URLSearchParams(`subject=${subject}`).get("subject")! };
}

export const route = new Store(read());

addEventListener("hashchange", () => {
  const next = read();
  if (next.page !== route.get().page || next.subject !== route.get().subject) route.set(next);
});
