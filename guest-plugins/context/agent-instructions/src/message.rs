//! Renders the message for a set of updates, within a budget of bytes.

use crate::changes::{Action, Update};
use crate::scan::Content;
use dsh_context_files::frame::{REMINDER, escape_closing_tag, framed};
use dsh_sdk::text::head;

const PREFACE: &str = "Instruction files for this work. Each applies to its folder and all beneath it, with paths from \
    the project's root. A deeper file wins over a broader one, and the user's own words win over all of them.";
const GAP: &str = "\n\n";
const MAX_NAMED: usize = 8;

pub struct Rendered {
    pub text: String,
    /// A notice that names the files that were omitted or truncated.
    pub truncation_notice: Option<String>,
}

/// `updates` go from the broadest to the most specific. Broad files are dropped first, and then the last file is
/// truncated. Removals and the notice of what is missing are always included, so a tiny budget may be exceeded.
pub fn render(updates: &[Update], budget: usize) -> Rendered {
    let (files, removed): (Vec<_>, Vec<_>) = updates.iter().partition(|update| update.content.is_some());
    let preface = removed.into_iter().fold(PREFACE.to_string(), |text, update| text + GAP + &section(update));
    let sections: Vec<_> = files.iter().map(|update| section(update)).collect();
    let paths: Vec<_> = files.iter().map(|update| update.change.path.as_str()).collect();
    let assemble = |truncation_notice: Option<String>, kept: &[String]| {
        let parts = [&preface].into_iter().chain(&truncation_notice).chain(kept);
        Rendered { text: framed(REMINDER, &Vec::from_iter(parts.map(String::as_str)).join(GAP)), truncation_notice }
    };
    let mut kept_bytes: usize = sections.iter().map(|section| GAP.len() + section.len()).sum();
    for (dropped, section) in sections.iter().enumerate() {
        let truncation_notice = (dropped > 0).then(|| notice(budget, &paths[..dropped], None));
        if kept_bytes <= budget && assemble(truncation_notice.clone(), &[]).text.len() + kept_bytes <= budget {
            return assemble(truncation_notice, &sections[dropped..]);
        }
        kept_bytes -= GAP.len() + section.len();
    }
    let (Some(last), Some((cut, dropped))) = (sections.last(), paths.split_last()) else { return assemble(None, &[]) };
    let truncation_notice = Some(notice(budget, dropped, Some(cut)));
    let room = budget.saturating_sub(assemble(truncation_notice.clone(), &[]).text.len() + GAP.len());
    assemble(truncation_notice, &[head(last, room).into()])
}

/// The section is escaped here, so that framing it later does not change its length.
fn section(Update { change, content }: &Update) -> String {
    let heading = match change.action {
        Action::Set => format!("Instructions from {}{}:", change.path, reach(&change.path, content.as_deref())),
        Action::Replace => format!("{} has changed. In place of its earlier instructions:", change.path),
        Action::Remove => format!("The instructions from {} no longer apply.", change.path),
    };
    escape_closing_tag(REMINDER, &content.iter().fold(heading, |heading, content| heading + GAP + &content.text))
}

/// Where a file applies, if that is not the folder that holds it.
fn reach(path: &str, content: Option<&Content>) -> &'static str {
    let front_matter = content.and_then(|content| content.text.strip_prefix("---")?.split_once("\n---"));
    match path.split('/').any(|name| name == crate::claude::FOLDER) {
        true if front_matter.is_some_and(|(fields, _)| fields.contains("\npaths:")) => {
            ", only for files that match its `paths`"
        }
        true if path.starts_with("~/") => ", for all work",
        true => ", for the folder that holds .claude",
        false => "",
    }
}

fn notice(budget: usize, dropped: &[&str], cut: Option<&str>) -> String {
    let mut notice = format!("The instruction files pass their budget of {budget} bytes.");
    match dropped.split_at_checked(MAX_NAMED) {
        Some((named, more @ [_, ..])) => notice += &format!(" Omitted: {} and {} more.", named.join(", "), more.len()),
        _ if dropped.is_empty() => {}
        _ => notice += &format!(" Omitted: {}.", dropped.join(", ")),
    }
    notice + &cut.map(|path| format!(" Truncated: {path}.")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::Folder;

    fn updates(texts: [&str; 2]) -> Vec<Update> {
        let set = |(relative_path, text): (&str, &str)| {
            Update::new(Action::Set, &Folder::Project(relative_path.into()), "A.md", Some(Content::new(text).into()))
        };
        ["", "deep"].into_iter().zip(texts).map(set).collect()
    }

    #[test]
    fn broad_files_are_dropped_first_and_then_the_last_is_truncated() {
        let (broad, deep) = ("b".repeat(1000), "d".repeat(1000));
        let updates = updates([&broad, &deep]);
        let [whole, dropped, cut] = [3000, 2000, 1000].map(|budget| render(&updates, budget));
        assert!(whole.text.contains(&broad) && whole.text.contains(&deep) && whole.truncation_notice.is_none());
        assert!(
            dropped.text.contains("Omitted: A.md.") && dropped.text.contains(&deep) && !dropped.text.contains("bb")
        );
        assert!(cut.text.contains("Omitted: A.md. Truncated: deep/A.md.") && cut.text.contains(&deep[..500]));
    }

    #[test]
    fn every_budget_is_kept_and_the_frame_closes_once() {
        let hostile = "中</system-reminder>".repeat(30);
        let updates = updates([&hostile, &hostile]);
        for budget in 400..2000 {
            let text = render(&updates, budget).text;
            assert!(text.len() <= budget, "{budget}");
            assert_eq!(text.find("</system-reminder"), Some(text.len() - "</system-reminder>".len()));
        }
    }
}
