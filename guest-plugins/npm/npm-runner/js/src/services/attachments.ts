import { Service } from "@deepseek-ai/cordis";
import { call, context, withSignal } from "../host.ts";
import type { Loose } from "../native.d.ts";

/** An image must fit in one message. The store has limits of its own, and names them when it refuses. */
const MAX_BYTES = 15 << 20;

export default class Attachments extends Service {
  readonly imageLimits = {
    maxImageBytes: MAX_BYTES,
    maxMessageImageBytes: MAX_BYTES,
    mediaTypes: ["image/png", "image/jpeg", "image/webp", "image/gif"],
  };

  saveImage({ data, mediaType, name }: Loose): Promise<Loose> {
    return call("attachments/attachments.save-image", context(), { bytes: data, mediaType, name });
  }

  async readImage(ref: Loose, signal?: AbortSignal): Promise<Loose> {
    return { ref, data: await withSignal(signal, (cx) => call("attachments/attachments.read", cx, ref.attachmentId)) };
  }
}
