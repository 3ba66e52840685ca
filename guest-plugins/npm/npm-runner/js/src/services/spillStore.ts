import { Service } from "@deepseek-ai/cordis";
import { native } from "../boot.ts";
import { call, context } from "../host.ts";
import type { Loose } from "../native.d.ts";

export default class SpillStore extends Service {
  async saveText({ owner, source, content }: Loose): Promise<object> {
    const [cx, bytes] = [context(), native.encode(content)];
    const writer = await call("spill/spill.create", cx, owner.sessionId, source.toolName);
    await call("spill/writer.append", writer, context(), bytes);
    const locator = await call("spill/writer.finish", writer, context());
    return { locator, bytes: bytes.length, retrievalHint: "Read or search that file for the rest." };
  }
}
