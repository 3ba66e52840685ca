import { EventEmitter } from "node:events";
import { PassThrough, type Readable } from "node:stream";

/** Splits a stream into lines. There is no terminal to ask at. */
function createInterface(options: { input: Readable }): object {
  const [input, lines, decoder] = [options.input ?? options, new EventEmitter(), new TextDecoder()];
  let [rest, isClosed] = ["", false];
  const close = (): void => void (isClosed || ((isClosed = true), lines.emit("close")));
  input.on("data", (chunk) => {
    const parts = (rest + (typeof chunk === "string" ? chunk : decoder.decode(chunk, { stream: true }))).split(/\r?\n/);
    rest = parts.pop()!;
    for (const line of parts) if (!isClosed) lines.emit("line", line);
  });
  input.on("end", () => (rest && !isClosed && lines.emit("line", rest), close()));
  function iterate(): AsyncIterator<string> {
    const queue = new PassThrough({ objectMode: true });
    lines.on("line", (line) => queue.write(line)).on("close", () => queue.end());
    input.on("error", (error) => queue.destroy(error));
    return queue[Symbol.asyncIterator]();
  }
  return Object.assign(lines, { close, [Symbol.asyncIterator]: iterate });
}

export default { createInterface };
