//! The list of skills that a model may load. The whole list is sent again whenever the model's copy is out of date.

use crate::TOOL;
use dsh_context_files::frame::{REMINDER, framed};
use dsh_context_files::{NoteTracker, note};
use dsh_sdk::llm::Message;
use dsh_sdk::prelude::*;
use dsh_sdk::skill::{Listing, Skill};
use dsh_sdk::tools;
use std::collections::BTreeMap;

/// The reference uses the same name for this source, so that it and dsh can resume each other's sessions.
const SOURCE: &str = "skill-catalog";
const HEADING: &str = "The catalogue of skills, in place of any earlier one. Before work that a skill fits, load it \
    with the `skill` tool and follow it.";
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
        length: usize,
    ) -> Result<Option<Message>> {
        let mut new_notes = self.tracker.catch_up::<Source>(cx, agent, SOURCE).await?;
        if new_notes.is_reset || !new_notes.sources.is_empty() {
            self.shown = new_notes.sources.pop().map(|source| source.entries).unwrap_or_default();
        }
        let mut entries = entries(listing, &self.shown, length);
        if entries != self.shown && !tools::catalog::definitions(cx).await?.iter().any(|tool| tool.name == TOOL) {
            entries.clear();
        }
        if entries == self.shown {
            return Ok(None);
        }
        let heading = if entries.is_empty() { EMPTY_HEADING } else { HEADING };
        let lines = entries.iter().map(|Entry { name, description }| format!("\n- {name}: {description}"));
        let text = framed(REMINDER, &(heading.to_string() + &lines.collect::<String>()));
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
