// A page that a plugin describes. See docs/plugins/web-app.md.
import { LayoutPanelTop } from "lucide-react";
import { type SubmitEvent, useState } from "react";
import { call } from "../api/client";
import { useCall } from "../api/hooks";
import { list, record, section, text } from "../cards/card";
import { Sections } from "../cards/Sections";
import { filledIn, SchemaFields } from "../settings/SchemaFields";
import { Button } from "../shell/controls";
import { Header } from "../shell/Header";
import { href, route } from "../shell/route";
import { runOrToast } from "../shell/toasts";
import { useStore } from "../store";

const POLL_MS = 5000;

const usePanels = () => useCall("ui.panels/all", {}, { pollMs: POLL_MS }).value ?? [];

export function PanelLinks() {
  const { page, subject } = useStore(route);
  return usePanels().map(({ row, title }) => (
    <a key={row} href={href("panel", row)} aria-current={page === "panel" && subject === row}>
      <LayoutPanelTop /> {title}
    </a>
  ));
}

export function PanelPage({ row }: { row: string }) {
  const title = usePanels().find((panel) => panel.row === row)?.title;
  const first = useCall("ui.panels/show", { row, action: null });
  const [latest, setLatest] = useState({ count: 0, json: "" });
  async function act(name: unknown, values: object) {
    const json = await call("ui.panels/show", { row, action: { name: text(name), values: JSON.stringify(values) } });
    setLatest(({ count }) => ({ count: count + 1, json }));
  }
  return (
    <>
      {/* With its row's name, no panel can pass for one of dsh's own pages. */}
      <Header title={title ? `${title} · ${row}` : row} />
      <div className="page">
        <div key={latest.count} className="column panel">
          {first.error && <p className="notice bad plain">{first.error}</p>}
          {list(JSON.parse(latest.json || first.value || "[]")).map((raw, index) => (
            <Part key={index} raw={raw} act={act} />
          ))}
        </div>
      </div>
    </>
  );
}

function Part({ raw, act }: { raw: unknown; act(name: unknown, values: object): Promise<void> }) {
  const { type, buttons, label, action, schema, values } = record(raw);
  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const typed = Object.fromEntries(new FormData(event.currentTarget));
    void runOrToast(() => act(action, filledIn(schema, record(values), typed)));
  }
  switch (type) {
    case "buttons":
      return (
        <div className="buttons">
          {list(buttons)
            .map(record)
            .map((button, index) => (
              <Button key={index} onClick={() => act(button.action, {})}>
                {text(button.label)}
              </Button>
            ))}
        </div>
      );
    case "form":
      return (
        <form onSubmit={submit}>
          <SchemaFields schema={schema} values={record(values)} />
          <button className="button primary">{text(label)}</button>
        </form>
      );
    default:
      return <Sections sections={[section(raw)]} />;
  }
}
