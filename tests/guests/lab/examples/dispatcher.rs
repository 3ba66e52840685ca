//! Dispatches the events that its config lists, when told to act or, as an app, once the tree is ready.
//! A step is `MODE EVENT`, where the mode may be followed by `@TOPIC`.

use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::{ListenOptions, Scope, task};
use test_guests_lab::controlled::{self, exports::acme::lab::control};
use test_guests_lab::imports::acme::lab::journal;
use test_guests_lab::{Events, gather, listening, notice, shape, veto, vote};

#[derive(Deserialize, JsonSchema)]
struct Dispatcher {
    steps: Vec<String>,
}

impl State for Dispatcher {}
export!(Dispatcher: controlled);
listening::export!(Events);

impl Plugin for Dispatcher {
    type Config = Self;

    async fn apply(cx: Context, config: Self) -> Result<()> {
        config.install();
        task::spawn(async move {
            app::ready().await;
            let lines = <Self as control::Guest>::act(&cx).await.unwrap();
            console::print(&(lines.join("\n") + "\n")).unwrap();
            app::exit(0);
        });
        Ok(())
    }
}

impl control::Guest for Dispatcher {
    async fn act(cx: &Context) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for step in &Self::get().steps {
            lines.push(run(cx, step).await.unwrap_or_else(|error| format!("{}: {error}", error.code)));
        }
        Ok(lines)
    }

    async fn crash(_: &Context) -> Result<()> {
        panic!("as asked")
    }
}

async fn run(cx: &Context, step: &str) -> Result<String> {
    let (mode, event) = step.split_once(' ').unwrap_or((step, ""));
    let (mode, topic) = mode.split_once('@').map_or((mode, None), |(mode, topic)| (mode, Some(topic)));
    Ok(match mode {
        "emit" => format!("{:?}", notice::dispatch(cx, topic, || event.into()).await?),
        "parallel" => format!("{:?}", gather::dispatch(cx, topic, || event.into()).await?),
        "serial" => format!("{:?}", vote::dispatch(cx, topic, || event.into()).await?),
        "bail" => format!("{:?}", veto::dispatch(cx, topic, || event.into()).await?),
        "waterfall" => {
            shape::dispatch(cx, topic, event.into(), async |_, event| Ok(format!("default:{event}"))).await?
        }
        "journal" => journal::take(cx).await?.join("; "),
        "scopes" => scopes(cx).await?,
        _ => panic!("no such step"),
    })
}

/// Reports which of this guest's listeners receive a dispatch in each scope.
async fn scopes(cx: &Context) -> Result<String> {
    let (outer, other) = (Scope::new(cx), Scope::new(cx));
    let inner = Scope::new(&outer.context());
    let listen = |cx: &Context, name: &'static str, global| {
        let options = ListenOptions { global, ..Default::default() };
        shape::listen_with(cx, options, async move |cx, event, next| next.run(cx, event + name).await)
    };
    let unscoped = listen(cx, "u", false)?;
    listen(&outer.context(), "o", false)?;
    listen(&inner.context(), "i", false)?;
    listen(&other.context(), "g", true)?;
    let hear = async |cx: &Context| shape::dispatch(cx, None, String::new(), async |_, event| Ok(event)).await;
    let mut heard = vec![hear(cx).await?, hear(&outer.context()).await?, hear(&inner.context()).await?];
    drop((outer, other));
    heard.push(hear(&inner.context()).await?);
    unscoped.dispose();
    heard.push(hear(&inner.context()).await?);
    Ok(heard.join(" "))
}
