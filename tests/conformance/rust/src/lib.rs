use dsh_sdk::files;
use dsh_sdk::host::yaml;
use dsh_sdk::http::{self, Request};
use dsh_sdk::own::probe::mirror::{self, Color, Figure, Rights, Sample};
use dsh_sdk::own::probe::{gather, notice, shape, veto, vote};
use dsh_sdk::prelude::*;
use dsh_sdk::session::{self, EventData};
use dsh_sdk::system_prompt::Part;
use dsh_sdk::tools::{self, Call, Permission, Tool, catalog, pre_execute};
use serde_json::json;
use std::cell::RefCell;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Probe {
    greeting: String,
    #[serde(default)]
    marks: usize,
    #[serde(skip)]
    heard: RefCell<String>,
}

impl State for Probe {}
export!(Probe: tools::tool, pre_execute, mirror, notice, gather, vote, veto, shape);

macro_rules! arguments {
    ($($name:ident { $($field:ident),* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        struct $name { $($field: String),* }
    )*};
}

arguments!(Text { text } Owner { tool } Post { url, body } Transfer { source, target } Crash { reason });

#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Whom to greet.
    name: String,
    #[serde(default)]
    loudly: bool,
}

impl Plugin for Probe {
    type Config = Self;

    async fn apply(cx: Context, config: Self) -> Result<()> {
        let this = config.install();
        Part::section("probe", 500).register(&cx, format!("The greeting is {}.", this.greeting)).await?;
        let hear = async |_: &Context, event: String| {
            Self::get().heard.borrow_mut().push_str(&event);
            Ok(())
        };
        notice::listen(&cx, hear)?;
        gather::listen(&cx, hear)?;
        vote::listen(&cx, async |_, _| Ok(None))?;
        vote::listen(&cx, async |_, event| Ok(Some(format!("voted {event}"))))?;
        veto::listen(&cx, async |_, event| Ok(Some(format!("vetoed {event}"))))?;
        shape::listen(&cx, async |cx, event, next| Ok(format!("({})", next.run(cx, event + "+").await?)))?;
        pre_execute::listen(&cx, async |cx, call, next| match call.name.as_str() {
            "bash" => Ok(Permission::Deny("no shell".into())),
            _ => next.run(cx, call).await,
        })?;
        Tool::new("greet", "Greets someone.").register(&cx, greet).await?;
        Tool::new("reflect", "").register(&cx, reflect).await?;
        Tool::new("owner", "").register(&cx, owner).await?;
        Tool::new("yaml", "").register(&cx, async |_, _, Text { text }| yaml::parse(&text, "text")).await?;
        Tool::new("events", "").register(&cx, events).await?;
        Tool::new("post", "").register(&cx, post).await?;
        Tool::new("copy", "").register(&cx, copy).await?;
        Tool::new("note", "").register(&cx, note).await?;
        Tool::new("crash", "").register(&cx, async |_, _, Crash { reason }| explode(&reason)).await
    }
}

async fn greet(_: &Context, _: &Call, Greet { name, loudly }: Greet) -> Result<String> {
    let Probe { greeting, marks, .. } = Probe::get();
    Ok(format!("{greeting}, {name}{}", "!".repeat(if loudly { *marks } else { 0 })))
}

impl mirror::Guest for Probe {
    async fn reflect(_: &Context, sample: Sample) -> Result<Sample> {
        if sample.text.is_empty() {
            return Err(Error::new("EMPTY", "there is no text"));
        }
        Ok(Sample { count: sample.count + 1, ..sample })
    }
}

async fn reflect(cx: &Context, _: &Call, Text { text }: Text) -> Result<String> {
    let (color, rights, pair) = (Color::DarkBlue, Rights::READ | Rights::RUN, (7, "b".into()));
    let figures = vec![Figure::Point, Figure::Square(1.5), Figure::NameTag("x".into())];
    let sent = Sample {
        text,
        count: 1 << 40,
        small: -3,
        ratio: 0.25,
        flag: true,
        letter: '中',
        note: None,
        color,
        rights,
        figures,
        pair,
    };
    let Sample { text, count, small, ratio, flag, letter, note, color, rights, figures, pair } =
        mirror::reflect(cx, sent).await?;
    let figures = Vec::from_iter(figures.into_iter().map(|figure| match figure {
        Figure::Point => json!("point"),
        Figure::Square(side) => json!({"square": side}),
        Figure::NameTag(name) => json!({"name-tag": name}),
    }));
    let color = if color == Color::DarkBlue { "dark-blue" } else { "red" };
    let rights =
        Vec::from_iter((0..3).filter(|bit| rights.bits() >> bit & 1 == 1).map(|bit| ["read", "write", "run"][bit]));
    let fields = json!({
        "text": text, "count": count, "small": small, "ratio": ratio, "flag": flag, "letter": letter, "note": note,
        "color": color, "rights": rights, "figures": figures, "pair": pair,
    });
    Ok(fields.to_string())
}

async fn owner(cx: &Context, _: &Call, Owner { tool }: Owner) -> Result<String> {
    Ok(catalog::owners(cx).await?.into_iter().find(|(name, _)| *name == tool).unwrap_or_default().1)
}

async fn events(cx: &Context, _: &Call, _: NoConfig) -> Result<String> {
    notice::dispatch(cx, None, || "a".into()).await?;
    gather::dispatch(cx, None, || "b".into()).await?;
    let vote = vote::dispatch(cx, None, || "c".into()).await?.unwrap_or_default();
    let veto = veto::dispatch(cx, None, || "d".into()).await?.unwrap_or_default();
    let shape = shape::dispatch(cx, None, "e".into(), async |_, event| Ok(format!("default {event}"))).await?;
    Ok(format!("{}; {vote}; {veto}; {shape}", Probe::get().heard.borrow()))
}

async fn post(cx: &Context, _: &Call, Post { url, body }: Post) -> Result<String> {
    let response = http::send(cx, Request::post(url, body).header("x-probe", "yes")).await?;
    Ok(format!("{} {}", response.status(), response.text(cx).await?))
}

async fn copy(cx: &Context, _: &Call, Transfer { source, target }: Transfer) -> Result<String> {
    dsh_sdk::host::key_value::set("suffix".into(), "\"!\"".into()).await?;
    let suffix = dsh_sdk::host::key_value::get("suffix".into()).await?.unwrap_or_default();
    let staged = format!("{target}.new");
    files::write(cx, &staged, files::read_text(cx, &source).await? + suffix.trim_matches('"')).await?;
    files::rename(cx, &staged, &target).await?;
    files::remove(cx, &source).await.map(|()| "copied".into())
}

async fn note(cx: &Context, call: &Call, Text { text }: Text) -> Result<String> {
    session::append(cx, call.agent()?, EventData::other("probe/note", &json!({"text": text}))?).await?;
    Ok("noted".into())
}

#[inline(never)]
fn explode(reason: &str) -> Result<String> {
    panic!("as asked: {reason}")
}
