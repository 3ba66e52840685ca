//! Moves a long tool result to a file, and shows the model its start, its end and the file's path.

use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, FinishedCall, Review, Traits, Verdict};
use dsh_sdk::{ListenOptions, Next, spill, text};

struct SpillPolicy;
export!(SpillPolicy: tools::post_execute);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The longest text that a result may show. Without it, results stay whole.
    #[serde(default)]
    max_inline_bytes: Option<usize>,
}

impl Plugin for SpillPolicy {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let Some(cap) = config.max_inline_bytes else { return Ok(()) };
        // This listener is outermost, so that the cap also holds for what other listeners put in the result's place.
        let options = ListenOptions { prepend: true, ..Default::default() };
        tools::post_execute::listen_with(&cx, options, async move |cx, done, next| {
            spill_if_long(cx, done, next, cap).await
        })?;
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest.optional(spill::spill::NAME);
    }
}

async fn spill_if_long(
    cx: &Context,
    done: FinishedCall,
    next: Next<'_, FinishedCall, Review>,
    cap: usize,
) -> Result<Review> {
    // A paged tool is how the model reads a spilled result, and a nested call's result goes to a program.
    if done.call.traits.as_ref().is_some_and(Traits::is_paged) || done.call.parent_id.is_some() {
        return next.run(cx, done).await;
    }
    let (agent, tool) = (done.call.agent.clone(), done.call.name.clone());
    let original = text_over(cap, &done.outcome.content);
    let mut review = next.run(cx, done).await?;
    let long = match &review.verdict {
        Verdict::Accept => original,
        Verdict::ReplaceContent(content) => text_over(cap, content),
        Verdict::ReplaceValue(_) | Verdict::Block(_) => None,
    };
    if let Some(long) = long {
        match spill::save(cx, agent.as_deref(), &tool, &long).await {
            Ok(path) => review.verdict = Verdict::ReplaceContent(vec![Content::Text(preview(&long, &path, cap))]),
            Err(error) => dsh_sdk::warn!("a long result of {tool} stays whole, as it could not be saved: {error}"),
        }
    }
    Ok(review)
}

/// The content as one text, if it is all text and longer than `cap`.
fn text_over(cap: usize, content: &[Content]) -> Option<String> {
    let texts = content.iter().map(|part| if let Content::Text(text) = part { Some(text.as_str()) } else { None });
    let texts: Vec<&str> = texts.collect::<Option<_>>()?;
    (texts.iter().map(|text| text.len()).sum::<usize>() > cap).then(|| texts.concat())
}

/// The start and the end of `long` around a notice. It fits in `cap`, unless the notice alone is longer.
fn preview(long: &str, path: &str, cap: usize) -> String {
    let notice = format!("\n\n[Cut here. All {} bytes are in {path} for read or grep.]\n\n", long.len());
    let room = cap.saturating_sub(notice.len());
    [text::head(long, room.div_ceil(2)), &notice, text::tail(long, room / 2)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use dsh_sdk::Other;

    #[test]
    fn only_long_text_is_spilled() {
        let text = |text: &str| Content::Text(text.into());
        let other = Content::Other(Other { kind: "audio".into(), data: "{}".into() });
        assert_eq!(text_over(4, &[text("ab"), text("cd")]), None);
        assert_eq!(text_over(3, &[text("ab"), text("cd")]).as_deref(), Some("abcd"));
        assert_eq!(text_over(1, &[text("ab"), other]), None);
    }

    #[test]
    fn a_preview_keeps_both_ends_and_the_path_within_the_cap() {
        let long = format!("start{}end", "中".repeat(1000));
        for cap in 100..200 {
            let shown = preview(&long, "/spill/a.txt", cap);
            assert!(shown.len() <= cap && shown.starts_with("start") && shown.ends_with("end"), "{shown}");
        }
        assert!(preview(&long, "/spill/a.txt", 0).contains("3008 bytes are in /spill/a.txt"));
    }
}
