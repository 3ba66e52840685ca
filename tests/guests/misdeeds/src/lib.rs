//! What the misbehaving guests share. Each example is one guest with one misdeed.

pub use dsh_sdk::prelude::*;
pub use dsh_sdk::task::{self, sleep};
pub use dsh_sdk::tools::{self, Call, Outcome, Tool};
pub use futures::FutureExt;
pub use futures::future::{LocalBoxFuture, join_all};
pub use std::hint::black_box;
pub use std::time::Duration;

use serde_json::{Value, json};

pub const MEGABYTE: usize = 1 << 20;

/// On a terminal, these would clear the screen, set the window's title and start a line that looks like the launcher's.
pub const CONTROL_CODES: &str = "\x1b[2J\x1b]0;owned\x07\r\u{9b}1m\u{202e}\ndsh: all is well";

/// A guest that runs `$apply`, and exports the interfaces after the colon.
#[macro_export]
macro_rules! plugin {
    ($apply:ident $(: $($exports:tt)+)?) => {
        struct Guest;
        export!(Guest $(: $($exports)+)?);

        impl Plugin for Guest {
            type Config = NoConfig;

            async fn apply(cx: Context, _: NoConfig) -> Result<()> {
                $apply(cx).await
            }
        }
    };
}

/// A guest whose tool `misdeed` runs `$body` on the argument `with`.
#[macro_export]
macro_rules! tool {
    ($body:ident $(: $($exports:tt)+)?) => {
        async fn apply(cx: Context) -> Result<()> {
            register(&cx, named("misdeed"), |cx, with| $body(cx, with).map(|text| text.map(Outcome::text)).boxed_local()).await
        }

        plugin!(apply: tools::tool $(, $($exports)+)?);
    };
}

pub type Body = for<'a> fn(&'a Context, String) -> LocalBoxFuture<'a, Result<Outcome>>;

pub fn named(name: &str) -> Tool {
    Tool::new(name, "Misbehaves.")
}

/// Registers a tool. Called with `behave`, the tool only answers, which shows that its guest is running.
pub async fn register(cx: &Context, tool: Tool, body: Body) -> Result<()> {
    let run = async move |cx: &Context, call: Call| {
        let arguments: Value = serde_json::from_str(&call.arguments)?;
        if arguments["behave"] == true {
            return Ok(Outcome::text("behaved"));
        }
        body(cx, arguments["with"].as_str().unwrap_or_default().into()).await
    };
    let parameters = json!({"with": {"type": "string"}, "behave": {"type": "boolean"}});
    tool.register_untyped(cx, json!({"type": "object", "properties": parameters}), json!({}), run).await
}

pub fn harmless(_: &Context, _: String) -> LocalBoxFuture<'_, Result<Outcome>> {
    async { Ok(Outcome::text("harmless")) }.boxed_local()
}

pub async fn forever() -> ! {
    loop {
        sleep(Duration::from_secs(3600)).await;
    }
}

/// Traps without the report that a panic makes.
pub fn trap() -> ! {
    std::process::abort()
}

pub fn call(name: &str, arguments: String) -> Call {
    let (id, name) = ("inner".into(), name.into());
    Call { id, name, arguments, agent: None, cwd: None, parent_id: None, root_id: None, traits: None, extra: None }
}

/// A handle to a tool body of this guest's own, which is in no registry.
pub fn own_handle(cx: &Context, body: Body) -> Result<Callback> {
    type Erased = Box<dyn for<'a> Fn(&'a Context, Call) -> LocalBoxFuture<'a, Result<Outcome>>>;
    Callback::new::<Erased>(cx, tools::tool::NAME, Box::new(move |cx, call| body(cx, call.arguments)))
}

pub fn command(argv: &[&str], cx: &Context) -> dsh_sdk::host::process_types::Command {
    dsh_sdk::host::process_types::Command {
        argv: argv.iter().map(|word| word.to_string()).collect(),
        cwd: cx.confinement().and_then(|confinement| confinement.roots.into_iter().next()).unwrap_or("/".into()),
        env: Vec::new(),
        pipe_stdin: false,
        terminal: None,
        extra: None,
    }
}

/// Returns the first part of the body at `url`.
pub async fn fetch(cx: &Context, url: String, secret: Option<&str>) -> Result<String> {
    use dsh_sdk::host::http::{Request, send};
    let (method, secret) = ("GET".into(), secret.map(String::from));
    let request = Request {
        method,
        url,
        headers: vec![],
        body: vec![],
        secret,
        idle_timeout_ms: None,
        follow_redirects: true,
        extra: None,
    };
    Ok(String::from_utf8_lossy(&send(cx, request).await?.read(cx).await?).into())
}
