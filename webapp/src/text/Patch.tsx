const FILE_START = "diff --git ";

/** A unified diff with git's headers, after any lines of plain text. */
export function Patch({ text }: { text: string }) {
  const [notes = "", ...files] = ("\n" + text).split("\n" + FILE_START);
  return (
    <>
      {notes.trim() && <div className="plain">{notes.trim()}</div>}
      {files.map((file, index) => (
        <FilePatch key={index} lines={file.split("\n")} />
      ))}
    </>
  );
}

function FilePatch({ lines: [names = "", ...lines] }: { lines: string[] }) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  // The line gives the same name twice, as `a/NAME b/NAME`.
  const name = names.slice(0, (names.length - 1) / 2).replace("a/", "");
  const shown = lines.filter((line, index) => index >= firstHunk || !/^(---|\+\+\+) /.test(line));
  return (
    <section className="patch" aria-label={name}>
      <code>{name}</code>
      <div className="diff" tabIndex={0}>
        {shown.map((line, index) => {
          const sign = /^[-+ ]/.exec(line)?.[0] ?? "";
          const Line = sign === "+" ? "ins" : sign === "-" ? "del" : "div";
          return (
            <Line key={index} data-sign={sign}>
              {line.slice(sign.length)}
            </Line>
          );
        })}
      </div>
    </section>
  );
}
