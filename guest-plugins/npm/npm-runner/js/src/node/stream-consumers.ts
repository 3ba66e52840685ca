import { Buffer } from "node:buffer";

type Chunks = AsyncIterable<string | Uint8Array>;

async function buffer(stream: Chunks): Promise<Buffer> {
  const chunks = [];
  for await (const chunk of stream) chunks.push(Buffer.from(chunk));
  return Buffer.concat(chunks);
}

const text = async (stream: Chunks): Promise<string> => new TextDecoder().decode(await buffer(stream));

export default {
  buffer,
  text,
  arrayBuffer: async (stream: Chunks): Promise<ArrayBuffer> => new Uint8Array(await buffer(stream)).buffer,
  json: async (stream: Chunks): Promise<unknown> => JSON.parse(await text(stream)),
};
