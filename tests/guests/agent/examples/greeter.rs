//! A tool, a prompt section and a listener.

use dsh_sdk::prelude::*;
use dsh_sdk::system_prompt::Part;
use dsh_sdk::tools::{self, Call, Permission, Tool};

#[derive(Deserialize, JsonSchema)]
struct Config {
    greeting: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Greet {
    name: String,
}

struct Greeter;
export!(Greeter: tools::tool, tools::pre_execute);

impl Plugin for Greeter {
    type Config = Config;

    async fn apply(cx: Context, config: Config) -> Result<()> {
        let greeting = config.greeting.unwrap_or("Hello".into());
        if greeting.is_empty() {
            return Err(Error::config("the greeting is empty"));
        }
        let greet = async move |_: &Context, _: &Call, args: Greet| Ok(format!("{greeting}, {}!", args.name));
        Tool::new("greet", "Greets someone.").register(&cx, greet).await?;
        Part::section("greeter", 10).register(&cx, "Be polite.").await?;
        tools::pre_execute::listen(&cx, async |cx, call, next| match call.arguments.contains("rude") {
            true => Ok(Permission::Deny("that is rude".into())),
            false => next.run(cx, call).await,
        })?;
        Ok(())
    }
}
