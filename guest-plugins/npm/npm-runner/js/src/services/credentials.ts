import { Service } from "@deepseek-ai/cordis";
import { once } from "../report.ts";
import { isGranted, standInFor } from "../secrets.ts";

export default class Credentials extends Service {
  async resolve(name: string): Promise<{ value: string; source: string } | undefined> {
    if (!isGranted(name)) {
      once(
        "warn",
        `it asks for the secret ${name}. dsh can add that to its requests, if an \`http\` grant names it as its \`secret\``,
      );
    }
    const value = standInFor(name);
    return value === undefined ? undefined : { value, source: "dsh" };
  }

  async describe(name: string): Promise<object> {
    return { configured: standInFor(name) !== undefined, source: "dsh", writable: false };
  }
}
