import { errorText } from "../shell/errors";
import { Store } from "../store";
import { findToken, isRefused } from "./token";
import type { Methods } from "./types";

export type Method = keyof Methods;
export type Args<M extends Method> = Methods[M]["args"];
export type Result<M extends Method> = Methods[M]["result"];

export class CallError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(errorText({ code, message }));
  }
}

/** `epoch` counts connections. Data that was fetched over an earlier connection is fetched again. */
export const connection = new Store<{ state: "connecting" | "open" | "lost" | "refused"; epoch: number }>({
  state: "connecting",
  epoch: 0,
});

const RETRY_MS = 1000;
const waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
let socket: WebSocket | undefined;
let lastId = 0;

const disconnected = () => new CallError("DISCONNECTED", "dsh can't be reached");

export async function connect(): Promise<void> {
  const token = await findToken();
  const opening = new WebSocket(
    `${location.origin.replace("http", "ws")}/api/socket?token=${encodeURIComponent(token)}`,
  );
  opening.onopen = () => {
    socket = opening;
    connection.set({ state: "open", epoch: connection.get().epoch + 1 });
  };
  opening.onmessage = ({ data }: MessageEvent<string>) => {
    const { id, result, error } = JSON.parse(data) as { id: number; result: never; error?: CallError };
    if (error) waiting.get(id)?.reject(new CallError(error.code, error.message));
    else waiting.get(id)?.resolve(result);
    waiting.delete(id);
  };
  opening.onclose = async () => {
    socket = undefined;
    waiting.forEach(({ reject }) => reject(disconnected()));
    waiting.clear();
    connection.set({ ...connection.get(), state: (await isRefused(token)) ? "refused" : "lost" });
    setTimeout(connect, RETRY_MS);
  };
}

export function call<M extends Method>(method: M, args: Args<M>, signal?: AbortSignal): Promise<Result<M>> {
  const [id, open] = [++lastId, socket];
  if (!open || signal?.aborted) return Promise.reject(disconnected());
  const cancel = () => open.send(JSON.stringify({ id, cancel: true }));
  signal?.addEventListener("abort", cancel);
  open.send(JSON.stringify({ id, method, args }));
  const answer = new Promise<Result<M>>((resolve, reject) => waiting.set(id, { resolve, reject }));
  return answer.finally(() => signal?.removeEventListener("abort", cancel));
}
