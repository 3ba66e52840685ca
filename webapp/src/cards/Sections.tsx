import { Code, highlight } from "../text/Code";
import { Diff } from "../text/Diff";
import { Link, Markdown } from "../text/Markdown";
import type { Section } from "./card";

export function Sections({ sections }: { sections: Section[] }) {
  return sections.map((section, index) => (
    <div key={index} className={`section section-${section.type}`}>
      <Body section={section} />
    </div>
  ));
}

function Body({ section }: { section: Section }) {
  switch (section.type) {
    case "text":
      return <div className="plain">{section.text}</div>;
    case "markdown":
      return <Markdown text={section.text} />;
    case "code":
      return <Code text={section.text} language={section.language} />;
    case "diff":
      return <Diff {...section} />;
    case "terminal":
      return (
        <>
          {section.command && <pre className="shell-command">{highlight(section.command, "bash")}</pre>}
          {section.text && <Output text={section.text} />}
        </>
      );
    case "table":
      return (
        <table>
          <thead>
            <tr>
              {section.columns.map((column, index) => (
                <th key={index}>{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {section.rows.map((row, index) => (
              <tr key={index}>
                {row.map((cell, column) => (
                  <td key={column}>{cell}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      );
    case "links":
      return section.links.map(({ url, title, snippet }, index) => (
        <p key={index}>
          <Link href={url}>{title || url}</Link>
          <small>{url}</small>
          {snippet}
        </p>
      ));
  }
}

/** A program's output. It opens at its end and stays there as it grows, until the user scrolls up. */
export function Output({ text }: { text: string }) {
  return (
    <div className="output" tabIndex={0}>
      <pre>{text}</pre>
    </div>
  );
}
