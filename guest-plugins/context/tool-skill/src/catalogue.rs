//! The list of skills that a model may load. The whole list is sent again whenever the model's copy is out of date.

use crate::{Config, TOOL};
use dsh_context_files::frame::{REMINDER, framed};
use dsh_context_files::{NoteTracker, note};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::skill::{Listing, Skill};
use dsh_sdk::{text, tools, warn};
use std::collections::BTreeMap;
use std::sync::Once;

/// The reference uses the same name for this source, so that it and dsh can resume each other's sessions.
const SOURCE: &str = "skill-catalog";
const HEADING: &str = "The catalogue of skills, in place of any earlier one. Before work that a skill fits, load it \
    with the `skill` tool and follow it.";
/// A shorter start of a description says nothing.
const MIN_DESCRIPTION_BYTES: usize = 20;
const EMPTY_HEADING: &str = "The skills of the earlier catalogue are gone.";

#[derive(Deserialize, Serialize)]
struct Source {
    form: String,
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Entry {
    name: String,
    description: String,
}

impl Entry {
    fn line(&self) -> String {
        let separator = if self.description.is_empty() { "" } else { ": " };
        format!("\n- {}{separator}{}", self.name, self.description)
    }
}

#[derive(Default)]
pub struct Catalogue {
    tracker: NoteTracker,
    /// The entries of the last catalogue in the history.
    shown: Vec<Entry>,
}

impl Catalogue {
    /// Returns the message that brings the model up to date, if it needs one.
    pub async fn update(
        &mut self,
        cx: &Context,
        agent: &str,
        listing: &Listing,
        config: &Config,
    ) -> Result<Option<Message>> {
        let mut new_notes = self.tracker.catch_up::<Source>(cx, agent, SOURCE).await?;
        if new_notes.is_reset || !new_notes.sources.is_empty() {
            self.shown = new_notes.sources.pop().map(|source| source.entries).unwrap_or_default();
        }
        let whole = entries(listing, &self.shown, config.catalog_description_max_length);
        let mut entries = within_budget(&whole, config.catalog_max_bytes);
        if entries != self.shown && !tools::catalog::definitions(cx).await?.iter().any(|tool| tool.name == TOOL) {
            entries.clear();
        }
        if entries == self.shown {
            return Ok(None);
        }
        let heading = if entries.is_empty() { EMPTY_HEADING } else { HEADING };
        let mut text = entries.iter().fold(heading.to_string(), |text, entry| text + &entry.line());
        if !entries.is_empty() && entries != whole {
            static WARNED: Once = Once::new();
            let (count, budget) = (whole.len(), config.catalog_max_bytes);
            WARNED.call_once(|| warn!("the catalogue of {count} skills is shortened to {budget} bytes; remove some, or raise `catalogMaxBytes`"));
            text += &format!(
                "\nThis list of {count} skills is shortened. To search them, give the tool one word as the name."
            );
        }
        let text = framed(REMINDER, &text);
        self.tracker.expect_note();
        note(SOURCE, &Source { form: "catalog".into(), entries }, text).map(Some)
    }
}

/// Builds the catalogue's entries. If the listing is incomplete, skills in `shown` that it lacks are kept.
fn entries(listing: &Listing, shown: &[Entry], length: usize) -> Vec<Entry> {
    let kept = shown.iter().filter(|_| !listing.complete).map(|entry| (&entry.name, Some(entry.clone())));
    let listed = listing.skills.iter().map(|skill| (&skill.name, skill.model_invocable.then(|| entry(skill, length))));
    let mut by_name = BTreeMap::new();
    by_name.extend(kept.chain(listed));
    by_name.into_values().flatten().collect()
}

/// Shortens the longest descriptions until the lines fit in `budget`. If the names alone don't, the last are left out.
fn within_budget(whole: &[Entry], budget: usize) -> Vec<Entry> {
    let cut_to = |bytes: usize| {
        let cut = move |Entry { name, description }: &Entry| {
            let description = match text::head(description, bytes) {
                start if start.len() == description.len() => start.into(),
                _ if bytes < MIN_DESCRIPTION_BYTES => String::new(),
                start => format!("{start}..."),
            };
            Entry { name: name.clone(), description }
        };
        whole.iter().map(cut)
    };
    let longest = whole.iter().map(|entry| entry.description.len()).max().unwrap_or(0);
    let mut lengths = std::iter::successors(Some(longest), |bytes| (*bytes > 0).then(|| bytes * 9 / 10));
    let bytes = lengths.find(|bytes| cut_to(*bytes).map(|entry| entry.line().len()).sum::<usize>() <= budget);
    let mut room = budget;
    cut_to(bytes.unwrap_or(0))
        .take_while(|entry| room.checked_sub(entry.line().len()).map(|left| room = left).is_some())
        .collect()
}

fn entry(skill: &Skill, length: usize) -> Entry {
    let words = [&skill.description].into_iter().chain(&skill.when_to_use).flat_map(|text| text.split_whitespace());
    let mut description = Vec::from_iter(words.take(length)).join(" ");
    if description.chars().nth(length).is_some() {
        description = description.chars().take(length - 3).chain("...".chars()).collect();
    }
    Entry { name: skill.name.clone(), description }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skill(name: &str, description: &str, model_invocable: bool) -> Skill {
        let (name, description) = (name.into(), description.into());
        let (when_to_use, folder, metadata, extra) = (None, None, None, None);
        Skill { name, description, when_to_use, model_invocable, user_invocable: true, folder, metadata, extra }
    }

    #[test]
    fn a_description_is_one_bounded_line() {
        let shown = |description| entry(&skill("a", description, true), 5).description;
        assert_eq!(["中\n- b", "中文字符很长"].map(shown), ["中 - b", "中文..."]);
    }

    #[test]
    fn descriptions_give_way_before_names_do() {
        let whole =
            [("a", "short"), ("b", &"long".repeat(99))].map(|(name, text)| entry(&skill(name, text, true), 500));
        let shown = |budget| within_budget(&whole, budget).iter().map(Entry::line).collect::<String>();
        assert_eq!(within_budget(&whole, 999), whole);
        assert!(
            shown(100).starts_with("\n- a: short\n- b: longlong")
                && shown(100).ends_with("...")
                && shown(100).len() <= 100
        );
        assert_eq!([shown(20), shown(8), shown(7)], ["\n- a: short\n- b", "\n- a\n- b", "\n- a"]);
    }

    #[test]
    fn only_a_complete_listing_removes_what_it_lacks() {
        let shown = ["a", "b"].map(|name| entry(&skill(name, "d", true), 9));
        let names = |complete| {
            let listing =
                Listing { skills: vec![skill("b", "d", false), skill("c", "d", true)], complete, extra: None };
            Vec::from_iter(entries(&listing, &shown, 9).into_iter().map(|entry| entry.name))
        };
        assert_eq!(names(true), ["c"]);
        assert_eq!(names(false), ["a", "c"]);
    }
}
