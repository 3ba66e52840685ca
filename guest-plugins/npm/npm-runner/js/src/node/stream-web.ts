import * as streams from "web-streams-polyfill";

class TextDecoderStream extends streams.TransformStream<Uint8Array, string> {
  constructor(...args: ConstructorParameters<typeof TextDecoder>) {
    const decoder = new TextDecoder(...args);
    const pass = (text: string, to: { enqueue(text: string): void }): void => void (text && to.enqueue(text));
    super({
      transform: (bytes, to) => pass(decoder.decode(bytes, { stream: true }), to),
      flush: (to) => pass(decoder.decode(), to),
    });
  }
}

class TextEncoderStream extends streams.TransformStream<string, Uint8Array> {
  constructor() {
    super({ transform: (text, to) => to.enqueue(new TextEncoder().encode(text)) });
  }
}

export default { ...streams, TextDecoderStream, TextEncoderStream };
