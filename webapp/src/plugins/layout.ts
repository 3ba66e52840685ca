import type { Wiring } from "../api/aliases";

/** Arranges the rows in columns. Each row is to the left of the rows whose services it calls, and near them. */
export function columnsOf({ rows, links }: Wiring): string[][] {
  const providers = new Map(rows.filter(({ state }) => state !== "disabled").map(({ id }) => [id, [] as string[]]));
  links.filter(({ isEvent }) => !isEvent).forEach(({ source, target }) => providers.get(source)?.push(target));
  const depths = new Map<string, number>();
  function depth(id: string): number {
    if (!depths.has(id)) {
      // Optional services may form a cycle, and this placeholder ends the recursion.
      depths.set(id, -1);
      depths.set(id, Math.max(-1, ...(providers.get(id) ?? []).map(depth)) + 1);
    }
    return depths.get(id)!;
  }
  const columns: string[][] = [];
  providers.forEach((_, id) => (columns[depth(id)] ??= []).push(id));
  const heights = new Map<string, number>();
  const meanProviderHeight = (id: string) => {
    const placed = providers.get(id)!.flatMap((provider) => heights.get(provider) ?? []);
    return placed.reduce((sum, height) => sum + height, 0) / (placed.length || 1);
  };
  for (const column of columns.filter(Boolean)) {
    column.sort((one, other) => meanProviderHeight(one) - meanProviderHeight(other));
    column.forEach((id, index) => heights.set(id, (index + 0.5) / column.length));
  }
  return columns.filter(Boolean).reverse();
}
