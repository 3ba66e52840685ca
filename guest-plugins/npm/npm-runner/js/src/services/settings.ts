import type { Context } from "@deepseek-ai/cordis";
import { SettingsProvider } from "@deepseek-ai/dsh-settings";
import { launch, own } from "../boot.ts";
import { listen } from "../events.ts";
import { block, call, context, need } from "../host.ts";
import { grantLine, leftOut } from "../report.ts";

type Document = Record<string, unknown>;

function readAll(): Document {
  return Object.fromEntries(
    block("settings/settings.all", own).map(({ namespace, value }) => [namespace, JSON.parse(value)]),
  );
}

export default class Settings extends SettingsProvider {
  readonly writable = true;

  constructor(ctx: Context) {
    super(ctx);
    this.publish(readAll());
    if (launch.grants.listen?.includes("settings/updated"))
      listen(ctx, "settings/updated", () => this.publish(readAll()));
    else
      leftOut(`it won't notice a change to the settings until it restarts; ${grantLine("listen", "settings/updated")}`);
  }

  /** In 0.2 this chooses how the reference's web app shows the plugin's config, which dsh has no form for. */
  configure(): () => void {
    leftOut("it has a settings form for the reference's web app; set the row's `config` instead");
    return () => {};
  }

  protected async load(): Promise<Document> {
    return readAll();
  }

  protected async persist(namespace: string, section: Document): Promise<void> {
    need("settings/store", "a write to the settings");
    await call("settings/store.replace", context(), namespace, JSON.stringify(section), undefined);
  }
}
