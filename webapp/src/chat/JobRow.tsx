import { Square } from "lucide-react";
import type { Job } from "../api/aliases";
import { call } from "../api/client";
import { useWatch } from "../api/hooks";
import { fieldsOf } from "../api/json";
import { Output } from "../cards/Sections";
import { IconButton } from "../shell/controls";
import { statusLabel, t } from "../shell/language";
import { Collapsible } from "./Collapsible";

export function JobRow({ id, spec, status, detail, extra }: Job) {
  const own = typeof status === "string" ? status : status.ended;
  const shown = fieldsOf<{ failed: boolean }>(extra).failed ? "failed" : own;
  const summary = (
    <>
      <code className="truncate" title={spec.label}>
        {spec.label}
      </code>
      <small className={shown === "failed" ? "bad" : undefined}>{statusLabel(shown)}</small>
    </>
  );
  return (
    <li className="job">
      <Collapsible id={`job ${id}`} className="" summary={summary}>
        {detail && <small className="plain">{detail}</small>}
        <JobOutput session={spec.agent} callId={fieldsOf<{ callId: string }>(spec.extra).callId} />
      </Collapsible>
      {status === "running" && (
        <IconButton
          className="stop"
          icon={Square}
          label={t("Stop the job")}
          onClick={() => call("ui.sessions/stopOne", { session: spec.agent, id })}
        />
      )}
    </li>
  );
}

function JobOutput({ session, callId }: { session: string; callId?: string }) {
  const tail = useWatch("ui.output/watch", callId ? { session, callId } : undefined);
  return <Output text={tail?.text ? (tail.isCut ? "…\n" : "") + tail.text : t("No output.")} />;
}
