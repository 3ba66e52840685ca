//! Finds the rows that one row depends on. It goes by their grants, so that no other plugin has to be loaded.

use dsh_config::Row;

/// Keeps the row `id`, the rows that may provide the services that it may call, and their dependencies in turn.
pub fn keep_only(rows: &mut Vec<Row>, id: &str) {
    let mut kept: Vec<&Row> = rows.iter().filter(|row| row.id == id).collect();
    let mut visited = 0;
    while let Some(calls) = kept.get(visited).map(|row| services(row, "call")) {
        visited += 1;
        for row in rows.iter().filter(|row| !row.disabled) {
            if services(row, "provide").iter().any(|service| calls.contains(service)) && !kept.contains(&row) {
                kept.push(row);
            }
        }
    }
    let kept: Vec<_> = kept.into_iter().map(|row| row.id.clone()).collect();
    rows.retain(|row| kept.contains(&row.id));
}

/// The short names of the services in a grant, which may spell them in full and with a version.
fn services<'a>(row: &'a Row, grant: &str) -> Vec<&'a str> {
    let short = |name: &'a str| name.trim_start_matches("dsh:").split('@').next().unwrap_or(name);
    row.names_in_grant(grant).map(short).collect()
}
