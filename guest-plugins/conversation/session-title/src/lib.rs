//! The `titles` seam. A session is first named after its first prompt, and a plugin or a person may rename it.

mod clean;

use dsh_sdk::agent::{self, RequestProposal};
use dsh_sdk::commands::{self, Command, Invocation};
use dsh_sdk::llm::{CallConfig, Source};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use dsh_sdk::task::Mutex;
use dsh_sdk::title::{Proposal, titles};
use dsh_sdk::{ListenOptions, Next};
use std::num::NonZeroUsize;

const EVENT: &str = "session/title";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Config {
    /// How much of the first prompt makes a title.
    fallback_max_words: NonZeroUsize,
    fallback_max_bytes: NonZeroUsize,
    /// The longest title from any source.
    max_title_bytes: NonZeroUsize,
}

impl Default for Config {
    fn default() -> Self {
        let [words, bytes, most] = [5, 40, 80].map(|limit| NonZeroUsize::new(limit).expect("not zero"));
        Self { fallback_max_words: words, fallback_max_bytes: bytes, max_title_bytes: most }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TitleEvent {
    title: String,
    message_seqs: Vec<u64>,
    source: Author,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Author {
    Fallback,
    Provider {
        provider: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        model: Option<Model>,
    },
    User,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Model {
    provider: String,
    model: String,
}

#[derive(Deserialize)]
struct CommandRun {
    name: String,
    #[serde(default)]
    args: String,
}

struct SessionTitle {
    config: Config,
    /// This lock is held from reading a title until it is replaced.
    changing: Mutex<()>,
}
impl State for SessionTitle {}
export!(SessionTitle: titles, agent::request, commands::command);

impl Plugin for SessionTitle {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        Self { config, changing: Mutex::new(()) }.install();
        agent::request::listen_with(&cx, ListenOptions::topics(["first-step"]), before_request)?;
        Command::new("title", "Show the session's title, or set it.").input("[<title>]").register(&cx, command).await
    }

    fn describe(manifest: &mut Manifest) {
        manifest.name(titles::NAME, "sessionTitle");
    }
}

/// Sets the fallback title. The prompt is in the log by now, and the title event gets the same position there on every
/// run.
async fn before_request(
    cx: &Context,
    request: RequestProposal,
    next: Next<'_, RequestProposal, CallConfig>,
) -> Result<CallConfig> {
    SessionTitle::get().set_fallback_title(cx, &request.agent).await?;
    next.run(cx, request).await
}

async fn command(cx: &Context, Invocation { agent, input, .. }: Invocation) -> Result<String> {
    if input.is_empty() {
        return Ok(current(cx, &agent)
            .await?
            .map_or("This session has no title yet.".into(), |title_event| title_event.title));
    }
    <SessionTitle as titles::Guest>::rename(cx, agent, input).await.map(|title| format!("The title is now: {title}"))
}

async fn current(cx: &Context, session: &str) -> Result<Option<TitleEvent>> {
    session::latest_data(cx, session, EVENT).await
}

async fn write(cx: &Context, session: &str, title_event: &TitleEvent) -> Result<()> {
    session::append(cx, session, EventData::other(EVENT, title_event)?).await.map(drop)
}

impl SessionTitle {
    async fn set_fallback_title(&self, cx: &Context, session: &str) -> Result<()> {
        let _changing = self.changing.lock().await;
        if session::log::latest(cx, session.into(), EVENT.into()).await?.is_some() {
            return Ok(());
        }
        let Config { fallback_max_words, fallback_max_bytes, max_title_bytes } = self.config;
        let turn = session::log::latest(cx, session.into(), "turn/start".into()).await?;
        let messages = session::read_all(cx, session, turn.map_or(0, |start| start.seq), &["user/message"]).await?;
        let clean =
            |text: &str| clean::title(text, fallback_max_words.get(), fallback_max_bytes.min(max_title_bytes).get());
        let prompts = messages.iter().filter_map(|event| Some((event.seq, event.data.message()?)));
        let titles = Vec::from_iter(
            prompts.filter(|(_, it)| it.source == Source::User).map(|(seq, it)| (seq, clean(&it.text()))),
        );
        if titles.is_empty() {
            // A command such as /goal starts a turn without a prompt. A title that cites no prompt must be the user's.
            let Some(CommandRun { name, args }) = session::latest_data(cx, session, "command/run").await? else {
                return Ok(());
            };
            let title = clean(&format!("/{name} {args}"));
            return write(cx, session, &TitleEvent { title, message_seqs: Vec::new(), source: Author::User }).await;
        }
        let Some((seq, title)) = titles.into_iter().find(|(_, title)| !title.is_empty()) else { return Ok(()) };
        write(cx, session, &TitleEvent { title, message_seqs: vec![seq], source: Author::Fallback }).await
    }

    fn cleaned(&self, text: &str) -> Result<String> {
        let title = clean::title(text, usize::MAX, self.config.max_title_bytes.get());
        if title.is_empty() { Err(Error::new("INVALID_TITLE", "a title needs visible text")) } else { Ok(title) }
    }
}

impl titles::Guest for SessionTitle {
    async fn title_of(cx: &Context, session: String) -> Result<Option<String>> {
        Ok(current(cx, &session).await?.map(|title_event| title_event.title))
    }

    async fn rename(cx: &Context, session: String, title: String) -> Result<String> {
        let title_event =
            TitleEvent { title: Self::get().cleaned(&title)?, message_seqs: Vec::new(), source: Author::User };
        let _changing = Self::get().changing.lock().await;
        write(cx, &session, &title_event).await.map(|()| title_event.title)
    }

    async fn propose(cx: &Context, proposal: Proposal) -> Result<bool> {
        let Proposal { session, title, message_seqs, provider, model, .. } = proposal;
        let title = Self::get().cleaned(&title)?;
        if message_seqs.is_empty() {
            return Err(Error::new("INVALID_TITLE", "a proposed title must name the messages that it was made from"));
        }
        let _changing = Self::get().changing.lock().await;
        if current(cx, &session).await?.is_some_and(|title_event| title_event.source == Author::User) {
            return Ok(false);
        }
        let model = provider.zip(model).map(|(provider, model)| Model { provider, model });
        let source = Author::Provider { provider: cx.caller(), model };
        write(cx, &session, &TitleEvent { title, message_seqs, source }).await.map(|()| true)
    }
}
