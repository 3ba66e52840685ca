//! The description that a user reads before allowing a plugin's grants.
//!
//! Whatever the plugin wrote stands in quotes, on one line, with nothing in it that a terminal would act on or hide.
//! The grants and the warnings come last, so that no amount of text can push them off the screen.

use crate::candidate::CandidateRow;
use crate::explain::{READS, SENDS, SHELL, explain};
use crate::{Candidate, Grant};
use std::fmt::Write;

/// A longer description could wrap, and its second line could pass for one that dsh wrote.
const MAX_DESCRIPTION: usize = 60;

pub fn quoted(text: &str) -> String {
    format!("{text:?}").replace("  ", "\\x20\\x20")
}

pub(crate) fn truncated(text: &str) -> String {
    let ends = text.char_indices().map(|(at, character)| at + character.len_utf8());
    let end = ends.take_while(|end| quoted(&text[..*end]).len() <= MAX_DESCRIPTION).last().unwrap_or(0);
    quoted(&text[..end]) + if end < text.len() { "..." } else { "" }
}

/// `held` are the grants that an installed version has, if this is an update.
pub fn describe(candidate: &Candidate, grants: &[Grant], held: Option<&[Grant]>) -> String {
    let mut text = format!("{} {}\n", if candidate.bundle.is_some() { "Bundle" } else { "Plugin" }, candidate.id);
    field(&mut text, "From", [quoted(&candidate.location.to_string())]);
    field(&mut text, "Digest", [candidate.artifact.digest.clone()]);
    if let Some(bundle) = &candidate.bundle {
        field(&mut text, "It says", bundle.description.as_deref().map(truncated));
        if candidate.rows.is_empty() {
            text += &describe_patch(&bundle.patch);
        }
    }
    for row in &candidate.rows {
        if candidate.bundle.is_some() {
            _ = writeln!(text, "\nRow {}", row.id);
        }
        describe_row(&mut text, row);
    }
    text + &describe_grants(grants, held)
}

pub(crate) fn describe_patch(patch: &str) -> String {
    let escaped = |line: &str| line.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'");
    patch.lines().fold("\nIts patch:\n".into(), |text, line| format!("{text}  | {}\n", escaped(line)))
}

pub(crate) fn field(text: &mut String, name: &str, values: impl IntoIterator<Item = String>) {
    let values = Vec::from_iter(values).join(", ");
    if !values.is_empty() {
        _ = writeln!(text, "  {name:9} {values}");
    }
}

/// The names of interfaces and functions are safe to show: a component is valid only if they are plain identifiers.
fn describe_row(text: &mut String, CandidateRow { plugin, summary, notes, .. }: &CandidateRow) {
    field(text, "It says", plugin.manifest.description.as_deref().map(truncated));
    let tools =
        summary.callbacks.iter().any(|callback| callback == "tools/tool").then(|| match &plugin.manifest.tools {
            Some(names) if names.is_empty() => "no tools, it says".into(),
            Some(names) => format!("tools ({})", truncated(&names.join(", "))),
            None => "tools".to_string(),
        });
    field(text, "Provides", tools.into_iter().chain(summary.provides.clone()));
    field(text, "Tools", summary.functions.clone());
    field(text, "Needs", summary.needs.clone());
    field(text, "May use", summary.may_use.clone());
    let settings = plugin.manifest.config.as_ref().and_then(|schema| schema["properties"].as_object());
    field(text, "Config", settings.into_iter().flat_map(|fields| fields.keys()).take(20).map(|name| truncated(name)));
    notes.iter().for_each(|note| field(text, "Note", [note.clone()]));
}

pub(crate) fn describe_grants(grants: &[Grant], held: Option<&[Grant]>) -> String {
    let baseline = "Like any plugin, it sees the arguments of its own tools, and its text reaches the model.\n";
    if grants.is_empty() {
        return format!("\nIt asks for no grants.\n{baseline}");
    }
    let (mut text, explanations) = (String::from("\nIt asks to:\n"), Vec::from_iter(grants.iter().map(explain)));
    for (grant, explanation) in grants.iter().zip(&explanations) {
        let mark = if held.is_some_and(|held| !held.contains(grant)) { "NEW " } else { "" };
        _ = writeln!(text, "  - {mark}{} ({})", explanation.action, grant.key.escape_debug());
    }
    text += baseline;
    let with = |risk| {
        explanations
            .iter()
            .filter(move |explanation| explanation.risks.contains(&risk))
            .map(|explanation| &explanation.action)
    };
    if let Some(action) = with(SHELL).next() {
        _ = writeln!(text, "WARNING: it is as strong as the shell, since it may {action}.");
    }
    if let Some((reading, sending)) = with(READS).chain(with(SHELL)).next().zip(with(SENDS).next()) {
        _ = writeln!(text, "WARNING: data can get out, since it may {reading} and also {sending}.");
    }
    if with("secret").next().is_some() {
        text +=
            "WARNING: the plugin never sees a secret, but the server does. Check that the secret is meant for it.\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warnings(flags: &[&str]) -> Vec<String> {
        let grants: Vec<_> = flags.iter().map(|flag| Grant::parse(flag).unwrap()).collect();
        let text = describe_grants(&grants, None);
        text.lines().filter_map(|line| Some(line.strip_prefix("WARNING: ")?.split(',').next()?.into())).collect()
    }

    #[test]
    fn grants_are_judged_alone_and_together() {
        assert!(
            warnings(&["http=https://a.test"]).is_empty() && warnings(&["fs=/a", "listen=tools/result"]).is_empty()
        );
        assert_eq!(warnings(&["listen=tools/result", "http=https://a.test"]), ["data can get out"]);
        for strong in
            ["call=dsh:shell/shell@1.0.0", "listen=tools/execute", "provide=fs", "call=later/addition", "fs=.:write"]
        {
            assert_eq!(warnings(&[strong]), ["it is as strong as the shell"], "{strong}");
        }
    }

    #[test]
    fn a_plugins_text_stays_on_one_short_visible_line() {
        for text in [
            "a\nIt asks for no grants.",
            "\x1b[8m\r\u{9b}",
            "\u{202e}\u{200b}\u{2028}",
            &" ".repeat(999),
            &"\0".repeat(999),
        ] {
            let shown = truncated(text);
            assert!(
                shown.len() <= MAX_DESCRIPTION + 5 && shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
                "{shown}"
            );
        }
    }
}
