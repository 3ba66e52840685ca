//! Holds one effect of each kind: a tool, a prompt section, a listener, a timer, a locked file and a process.

use dsh_sdk::host::process::{self, Command};
use dsh_sdk::host::storage::{File, OpenMode};
use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::Part;
use dsh_sdk::task;
use dsh_sdk::tools::{self, Call, Tool};
use std::time::Duration;
use test_guests_lab::controlled::{self, exports::acme::lab::control};

#[derive(Deserialize, JsonSchema)]
struct Config {
    name: String,
    /// The command line of its process.
    argv: Vec<String>,
}

struct Holder {
    name: &'static str,
    _file: File,
    _child: process::Child,
}

impl State for Holder {}
export!(Holder: controlled, tools::tool, tools::execute);

impl Plugin for Holder {
    type Config = Config;

    async fn apply(cx: Context, Config { name, argv }: Config) -> Result<()> {
        let name = &*name.leak();
        Tool::new(name, "").register(&cx, async |_: &Context, _: &Call, _: NoConfig| Ok(name.to_string())).await?;
        Part::section(name, 1).register(&cx, format!("<{name}>")).await?;
        tools::execute::listen(&cx, async move |cx, call, next| {
            let inner = next.run(cx, call).await?;
            let others = inner.content[0].as_text().and_then(|text| Some(&text[text.find('<')?..]));
            Ok(Error::new("HELD", format!("<{name}>{}", others.unwrap_or_default())).into())
        })?;
        task::every(&cx, Duration::from_secs(3600), async || {});
        // The file is locked, so this fails if an earlier instance's handle is still open.
        let _file = match File::open("held".into(), OpenMode::Append).await {
            Err(error) if error.is("FS_NOT_FOUND") => File::open("held".into(), OpenMode::Create).await?,
            opened => opened?,
        };
        let command = Command::new(argv, "/");
        Self { name, _file, _child: process::spawn(&cx, command).await? }.install();
        Ok(())
    }
}

impl control::Guest for Holder {
    async fn act(_: &Context) -> Result<Vec<String>> {
        Ok(vec![Self::get().name.into()])
    }

    async fn crash(_: &Context) -> Result<()> {
        panic!("as asked")
    }
}
