//! Cuts the middle out of long tool results. This needs no model request.

use crate::config::Pruning;
use crate::{kept, log_events};
use dsh_sdk::compaction::Entry;
use dsh_sdk::llm::{Block, Content};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{Draft, Event, EventData, SeqRange, SurfaceOp, log, store};
use std::collections::BTreeMap;

/// The meter counts at least one token for this many characters.
const MAX_CHARS_PER_TOKEN: u64 = 4;

impl Pruning {
    /// Returns whether any of `entries` was replaced.
    pub async fn apply(&self, cx: &Context, agent: &str, entries: &[Entry]) -> Result<bool> {
        let may_be_long = |entry: &&Entry| entry.tokens * MAX_CHARS_PER_TOKEN > self.threshold_chars as u64;
        let results = entries.iter().filter(|entry| entry.answers.is_some());
        let mut waiting: BTreeMap<u64, &Entry> = results.filter(may_be_long).map(|entry| (entry.seq, entry)).collect();
        let mut has_pruned = false;
        while let Some(&start) = waiting.keys().next() {
            let mut drafts = Vec::new();
            for event in log::read(cx, agent.into(), start, vec!["tool/result".into()]).await?.events {
                if let Some(entry) = waiting.remove(&event.seq)
                    && let Some(replacement) = self.replacement(event)
                {
                    drafts.extend([log_events::pruned(entry)?, replacement]);
                }
            }
            waiting.remove(&start);
            if !drafts.is_empty() {
                store::append(cx, agent.into(), drafts).await?;
                has_pruned = true;
            }
        }
        Ok(has_pruned)
    }

    fn replacement(&self, event: Event) -> Option<Draft> {
        if kept::instructions_name(&event.data).is_some() {
            return None;
        }
        // A replacement may change only the content.
        let Event { seq, data: EventData::ToolResult(mut result), extra, .. } = event else { return None };
        let Some(Block::ToolResult(block)) = result.message.content.first_mut() else { return None };
        block.content = self.shorten(std::mem::take(&mut block.content))?;
        let own = SeqRange::one(seq);
        Some(Draft {
            data: EventData::ToolResult(result),
            surface: Some(SurfaceOp::Replace(own)),
            sources: vec![own],
            extra,
        })
    }

    /// The text parts count as one text. Other parts stay.
    fn shorten(&self, mut content: Vec<Content>) -> Option<Vec<Content>> {
        let total: usize = content.iter().filter_map(Content::as_text).map(|text| text.chars().count()).sum();
        if total <= self.threshold_chars {
            return None;
        }
        let gap = self.head_chars..total - self.tail_chars;
        let marker = format!("\n[… {} characters were pruned here to save context …]\n", gap.len());
        let mut position = 0;
        for part in &mut content {
            let Content::Text(text) = part else { continue };
            for c in std::mem::take(text).chars() {
                if position == gap.start {
                    text.push_str(&marker);
                } else if !gap.contains(&position) {
                    text.push(c);
                }
                position += 1;
            }
        }
        content.retain(|part| part.as_text() != Some(""));
        Some(content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shorten(parts: &[&str]) -> Option<Vec<String>> {
        let pruning = Pruning { threshold_chars: 8, head_chars: 3, tail_chars: 2 };
        let content = pruning.shorten(parts.iter().map(|part| Content::Text(part.to_string())).collect())?;
        Some(content.iter().filter_map(Content::as_text).map(String::from).collect())
    }

    #[test]
    fn the_ends_stay_and_are_counted_in_characters_across_parts() {
        assert_eq!(shorten(&["一二三四五六七八"]), None);
        let marker = "\n[… 4 characters were pruned here to save context …]\n";
        assert_eq!(shorten(&["一二三四五六七八九"]).unwrap(), [format!("一二三{marker}八九")]);
        assert_eq!(shorten(&["ab", "cd", "ef", "gh", "i"]).unwrap(), ["ab", &format!("c{marker}"), "h", "i"]);
    }
}
