//! The list of models in aligned columns. A dash stands for what is not known.

use dsh_transcript::humanize::grouped;
use serde_json::Value;

const HEADINGS: [&str; 7] = ["MODEL", "CONTEXT", "OUTPUT", "IMAGES", "REASONS", "$/M IN", "$/M OUT"];

pub fn write(models: &[Value]) -> String {
    let rows = Vec::from_iter([HEADINGS.map(String::from)].into_iter().chain(models.iter().map(row)));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; 7] = std::array::from_fn(width);
    let line = |row: &[String; 7]| {
        let rest = row.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:1$}{2}\n", row[0], widths[0], rest.collect::<String>())
    };
    rows.iter().map(line).collect()
}

fn row(model: &Value) -> [String; 7] {
    let flag = |key: &str| model[key].as_bool().map(|is_set| if is_set { "yes" } else { "no" }.into());
    let price = |key: &str| model["prices"][key].as_f64().map(|price| format!("{price:.2}"));
    [
        model["provider"].as_str().zip(model["model"].as_str()).map(|(provider, id)| format!("{provider}/{id}")),
        model["contextWindow"].as_u64().map(grouped),
        model["outputLimit"].as_u64().map(grouped),
        flag("takesImages"),
        flag("reasons"),
        price("input"),
        price("output"),
    ]
    .map(|cell| cell.unwrap_or("-".into()))
}
