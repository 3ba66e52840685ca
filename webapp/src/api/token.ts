// The token is kept in local storage, because the browser would also send a cookie to every other port of this host.
const KEY = "dsh.token";

/**
 * Returns the stored token. If the link carried a token or a ticket, stores that and removes it from the address bar.
 */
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

/**
 * Asks over HTTP whether the token is refused, since a refused socket does not say why. The token is checked before the
 * path, so any path will do.
 */
export async function isRefused(token: string): Promise<boolean> {
  const asked = fetch("/api/", { headers: { authorization: `Bearer ${token}` } });
  return asked.then((response) => response.status === 401).catch(() => false);
}
