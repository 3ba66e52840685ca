import type { Row as Report } from "../api/aliases";
import { fieldsOf } from "../api/json";

interface Extra {
  tools: string[];
  /** A row whose live state would be lost if this one stopped. */
  holdsState: string | null;
  /** The required rows that would stop with this one. */
  neededBy: string[];
}

export type Row = Report & Extra;

export const withExtra = (report: Report): Row => ({
  tools: [],
  holdsState: null,
  neededBy: [],
  ...report,
  ...fieldsOf<Extra>(report.extra),
});

/** Whether each word of `filter` is somewhere in what the page shows of the row. */
export function matches(row: Row, stateLabel: string, filter: string): boolean {
  const text = [row.id, row.plugin, row.description, stateLabel, ...row.tools].join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}
