import { type Args, call } from "../api/client";

export async function download(session: string, format: Args<"ui.sessions/writeOut">["format"]): Promise<void> {
  const text = await call("ui.sessions/writeOut", { session, format });
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  const name = `${session}.${format === "markdown" ? "md" : format}`;
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export const command = (session: string, text: string) =>
  call("ui.sessions/send", { session, text, images: [], steers: false });
