//! Moves a long tool result to a file, and shows the model its start, its end and the file's path.

use dsh_sdk::llm::Content;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, FinishedCall, Review, Traits, Verdict};
use dsh_sdk::{ListenOptions, Next, spill};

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
        let options = ListenOptions { prepend: true, ..ListenOptions::unless("paged") };
        let options = if cap >= tools::SHORT_BYTES { options.and_unless("short") } else { options };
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
        match spill::shorten(cx, agent.as_deref(), &tool, &long, cap).await {
            Ok(preview) => review.verdict = Verdict::ReplaceContent(vec![Content::Text(preview)]),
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
}
