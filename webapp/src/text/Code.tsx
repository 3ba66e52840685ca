import { toJsxRuntime } from "hast-util-to-jsx-runtime";
import { common, createLowlight } from "lowlight";
import { Check, Copy } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { Fragment, jsx, jsxs } from "react/jsx-runtime";
import { IconButton } from "../shell/controls";
import { t } from "../shell/language";

const lowlight = createLowlight(common);
/** Longer text is not highlighted, because some grammars take more than linear time. */
const MAX_HIGHLIGHTED = 20_000;

export function highlight(text: string, language = ""): ReactNode {
  if (text.length > MAX_HIGHLIGHTED || !lowlight.registered(language)) return text;
  return toJsxRuntime(lowlight.highlight(language, text), { Fragment, jsx, jsxs }) as ReactNode;
}

export function CopyButton({ text }: { text: string }) {
  const [copied, setCopied] = useState<string>();
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <IconButton
      icon={copied === text ? Check : Copy}
      label={t("Copy")}
      onClick={copy}
      onBlur={() => setCopied(undefined)}
    />
  );
}

export function Code({ text, language }: { text: string; language?: string }) {
  const shown = useMemo(() => highlight(text, language), [text, language]);
  return (
    <div className="code">
      <pre tabIndex={0}>{shown}</pre>
      <CopyButton text={text} />
    </div>
  );
}
