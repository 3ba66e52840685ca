//! Listens in every mode, and writes in the journal when it starts, hears something and unloads.
//! An event that holds its `mark` makes it answer, veto or fail.

use dsh_sdk::prelude::*;
use dsh_sdk::{ListenOptions, internal, task};
use std::time::Duration;
use test_guests_lab::{Events, gather, listening, note, notice, shape, veto, vote};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    mark: String,
    prepend: bool,
    once: bool,
    topics: Vec<String>,
    /// Makes it lose the race to register.
    slow: bool,
    /// Takes over a new config rather than restart.
    adapts: bool,
}

struct Listener(Context);

impl State for Listener {}
export!(Listener: internal::update);
listening::export!(Events);

impl Plugin for Listener {
    type Config = Config;

    async fn apply(cx: Context, Config { mark, prepend, once, topics, slow, adapts }: Config) -> Result<()> {
        let (cx, mark) = (&Self(cx).install().0, &*mark.leak());
        task::sleep(Duration::from_millis(if slow { 30 } else { 0 })).await;
        if mark == "broken" {
            return Err(Error::config("it is broken"));
        }
        let options = ListenOptions { topics, prepend, once, global: false };
        notice::listen_with(cx, options.clone(), async |cx, event| note(cx, format!("notice {event}")).await)?;
        gather::listen_with(cx, options.clone(), async move |cx, event| {
            if event.contains(mark) {
                return Err(Error::new("FAILED", mark));
            }
            task::sleep(Duration::from_millis(5)).await;
            note(cx, "gathered").await
        })?;
        let answer = async move |cx: &Context, event: String| {
            note(cx, "asked").await.map(|()| event.contains(mark).then(|| mark.to_string()))
        };
        vote::listen_with(cx, options.clone(), answer)?;
        veto::listen_with(cx, options.clone(), answer)?;
        shape::listen_with(cx, options, async move |cx, event, next| {
            match event.contains(&format!("stop at {mark}")) {
                true => Ok(format!("stopped by {mark}")),
                false => Ok(format!("{mark}({})", next.run(cx, format!("{event}+{mark}")).await?)),
            }
        })?;
        if adapts {
            internal::update::listen(cx, async |cx, update| {
                note(cx, update.config).await.map(|()| Some("adapted".into()))
            })?;
        }
        note(cx, format!("started {mark}")).await
    }

    async fn unload() {
        _ = note(&Self::get().0, "unloading").await;
    }
}
