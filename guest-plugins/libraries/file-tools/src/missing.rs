//! Names the files that a missing path may have meant. Some names differ only in characters that look alike.

use dsh_sdk::fs::fs;
use dsh_sdk::prelude::*;
use dsh_sdk::text;

const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.6;
const MAX_NAME_BYTES: usize = 255;
const MAX_COMPARED: usize = 5000;

/// Adds to `error` the names that resemble the first part of `path` that does not exist.
pub async fn explain(cx: &Context, path: &str, mut error: Error) -> Error {
    let mut rest = path.trim_end_matches('/');
    while let Some((folder, name)) = rest.rsplit_once('/') {
        if let Ok(entries) = fs::list_dir(cx, format!("{folder}/")).await {
            let names = similar(name, entries.iter().map(|entry| entry.name.as_str()));
            if !names.is_empty() {
                error.message += &format!("; {folder}/ has {}", names.join(", "));
            }
            break;
        }
        rest = folder;
    }
    error
}

fn similar<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let wanted = text::head(wanted, MAX_NAME_BYTES).to_lowercase();
    let scored =
        names.take(MAX_COMPARED).map(|name| (strsim::normalized_levenshtein(&wanted, &name.to_lowercase()), name));
    let mut close = Vec::from_iter(scored.filter(|(score, _)| *score >= MIN_SIMILARITY));
    close.sort_by(|a, b| b.0.total_cmp(&a.0));
    close.into_iter().take(MAX_SUGGESTIONS).map(|(_, name)| quoted(name)).collect()
}

/// The name as a JSON string, with an escape for each character that can't be seen as what it is.
fn quoted(name: &str) -> String {
    let escaped = |c: char| match c.is_ascii() || c.escape_debug().len() == 1 {
        true => c.to_string(),
        false => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    serde_json::Value::from(name).to_string().chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_nearest_names_come_first_and_show_what_is_hidden_in_them() {
        let similar =
            |wanted| super::similar(wanted, ["9.41\u{202f}AM.png", "9.45 PM.png", "Cafe\u{301}.md", "z"].into_iter());
        assert_eq!(similar("9.41 AM.png"), [r#""9.41\u202fAM.png""#, r#""9.45 PM.png""#]);
        assert_eq!(similar("café.md"), [r#""Cafe\u0301.md""#]);
        assert!(similar("other.rs").is_empty());
    }
}
