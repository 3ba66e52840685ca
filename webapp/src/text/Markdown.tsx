import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Code } from "./Code";

/** Longer text is not parsed, because some inputs take the parser more than linear time. */
const MAX_PARSED = 100_000;

/** Renders a link only for an http or https address. Anything else stays text. */
export function Link({ href = "", children }: { href?: string; children?: ReactNode }) {
  if (!/^https?:\/\//i.test(href)) return <span>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer noopener">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: ({ href, children }) => <Link href={href}>{children}</Link>,
  // An image becomes a link, because loading it would send its URL, and whatever the model put there, to a third party.
  img: ({ src, alt }) => <Link href={src}>[{alt || src}]</Link>,
  pre: ({ node }) => {
    const code = node?.children[0];
    if (code?.type !== "element") return null;
    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    return <Code text={text.trimEnd()} language={String(code.properties.className ?? "").replace("language-", "")} />;
  },
};

/** Renders Markdown. HTML in the text is shown as it was written. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  if (text.length > MAX_PARSED) return <div className="plain">{text}</div>;
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
