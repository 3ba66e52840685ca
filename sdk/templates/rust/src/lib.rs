use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Tool};

#[derive(Deserialize, JsonSchema)]
struct Hello {
    /// Whom to greet.
    name: String,
}

async fn hello(_: &Context, _: &Call, Hello { name }: Hello) -> Result<String> {
    Ok(format!("Hello, {name}!"))
}

struct Greeter;
export!(Greeter: tools::tool);

impl Plugin for Greeter {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Tool::new("hello", "Greets someone.").register(&cx, hello).await
    }
}
