// In local storage rather than a cookie, which the browser would also send to every other port of this host.
const KEY = "dsh.token";

/** The token, after taking any that the link brought out of the address bar. */
export async function findToken(): Promise<string> {
  const given = new URLSearchParams(location.hash.slice(1));
  const ticket = given.get("ticket");
  const token = given.get("token") ?? (ticket && (await redeem(ticket)));
  if (token) localStorage.setItem(KEY, token);
  if (given.has("token") || ticket) location.replace(sessionStorage.getItem("dsh.route") ?? "#/");
  return localStorage.getItem(KEY) ?? "";
}

async function redeem(ticket: string): Promise<string | undefined> {
  const response = await fetch("/ticket", { method: "POST", body: ticket });
  return ((await response.json()) as { result?: string }).result;
}

/** A socket that is refused does not say why. The token is checked before the path, so any will do. */
export async function isRefused(token: string): Promise<boolean> {
  const asked = fetch("/api/", { headers: { authorization: `Bearer ${token}` } });
  return asked.then((response) => response.status === 401).catch(() => false);
}
