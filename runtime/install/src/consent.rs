//! What a user reads before a plugin gets anything.
//!
//! Whatever the plugin wrote stands in quotes, on one line, with nothing in it that a terminal would act on or hide.
//! The grants and the warnings come last, so that no amount of text can push them off the screen.

use crate::glossary::{self, READS, SENDS, SHELL};
use crate::offer::Part;
use crate::{Grant, Offer};
use std::fmt::Write;

/// So that a description can't wrap, and pass for lines of ours.
const MAX_DESCRIPTION: usize = 60;

pub fn quoted(text: &str) -> String {
    format!("{text:?}").replace("  ", "\\x20\\x20")
}

fn short(text: &str) -> String {
    let ends = text.char_indices().map(|(at, character)| at + character.len_utf8());
    let end = ends.take_while(|end| quoted(&text[..*end]).len() <= MAX_DESCRIPTION).last().unwrap_or(0);
    quoted(&text[..end]) + if end < text.len() { "..." } else { "" }
}

/// `held` are the grants that an installed version has, if this is an update.
pub fn describe(offer: &Offer, grants: &[Grant], held: Option<&[Grant]>) -> String {
    let mut page = format!("{} {}\n", if offer.bundle.is_some() { "Bundle" } else { "Plugin" }, offer.id);
    field(&mut page, "From", [quoted(&offer.location.to_string())]);
    field(&mut page, "Digest", [offer.artifact.digest.clone()]);
    if let Some(bundle) = &offer.bundle {
        field(&mut page, "It says", bundle.description.as_deref().map(short));
        if offer.parts.is_empty() {
            page += "\nIts patch:\n";
            bundle.patch.lines().for_each(|line| {
                _ = writeln!(page, "  | {}", line.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'"))
            });
        }
    }
    for part in &offer.parts {
        if offer.bundle.is_some() {
            _ = writeln!(page, "\nRow {}", part.id);
        }
        describe_part(&mut page, part);
    }
    page + &describe_grants(grants, held)
}

fn field(page: &mut String, name: &str, values: impl IntoIterator<Item = String>) {
    let values = Vec::from_iter(values).join(", ");
    if !values.is_empty() {
        _ = writeln!(page, "  {name:9} {values}");
    }
}

/// The names of interfaces and functions are safe to show: a component with others is not valid.
fn describe_part(page: &mut String, Part { plugin, outline, notes, .. }: &Part) {
    field(page, "It says", plugin.manifest.description.as_deref().map(short));
    let tools = outline.callbacks.iter().any(|callback| callback == "tools/tool").then(|| "tools".to_string());
    field(page, "Provides", tools.into_iter().chain(outline.provides.clone()));
    field(page, "Tools", outline.functions.clone());
    field(page, "Needs", outline.needs.clone());
    field(page, "May use", outline.may_use.clone());
    let settings = plugin.manifest.config.as_ref().and_then(|schema| schema["properties"].as_object());
    field(page, "Config", settings.into_iter().flat_map(|fields| fields.keys()).take(20).map(|name| short(name)));
    notes.iter().for_each(|note| field(page, "Note", [note.clone()]));
}

fn describe_grants(grants: &[Grant], held: Option<&[Grant]>) -> String {
    let steering = "Like any plugin, it sees the arguments of its own tools, and its text reaches the model.\n";
    if grants.is_empty() {
        return format!("\nIt asks for no grants.\n{steering}");
    }
    let (mut page, meanings) = (String::from("\nIt asks to:\n"), Vec::from_iter(grants.iter().map(glossary::explain)));
    for (grant, meaning) in grants.iter().zip(&meanings) {
        let mark = if held.is_some_and(|held| !held.contains(grant)) { "NEW " } else { "" };
        _ = writeln!(page, "  - {mark}{} ({})", meaning.words, grant.key.escape_debug());
    }
    page += steering;
    let with =
        |risk| meanings.iter().filter(move |meaning| meaning.risks.contains(&risk)).map(|meaning| &meaning.words);
    if let Some(words) = with(SHELL).next() {
        _ = writeln!(page, "WARNING: it is as strong as the shell, since it may {words}.");
    }
    if let Some((reading, sending)) = with(READS).chain(with(SHELL)).next().zip(with(SENDS).next()) {
        _ = writeln!(page, "WARNING: data can get out, since it may {reading} and also {sending}.");
    }
    if with("secret").next().is_some() {
        page +=
            "WARNING: the plugin never sees a secret, but the server does. Check that the secret is meant for it.\n";
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warnings(flags: &[&str]) -> Vec<String> {
        let grants: Vec<_> = flags.iter().map(|flag| Grant::parse(flag).unwrap()).collect();
        let page = describe_grants(&grants, None);
        page.lines().filter_map(|line| Some(line.strip_prefix("WARNING: ")?.split(',').next()?.into())).collect()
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
            let shown = short(text);
            assert!(
                shown.len() <= MAX_DESCRIPTION + 5 && shown.bytes().all(|byte| (b' '..=b'~').contains(&byte)),
                "{shown}"
            );
        }
    }
}
