//! An app of which the launcher knows nothing. It prints its label and its arguments.

use dsh_sdk::host::{app, console};
use dsh_sdk::prelude::*;
use dsh_sdk::task;

const HELP: &str = "\
Keeps notes.

Options:
      --notebook <NAME>  The notebook to use
      --summary          End with a line of JSON
      --x$(id)           A name that must not reach a shell
";

#[derive(Deserialize, JsonSchema)]
struct Config {
    label: String,
}

struct NotesApp;
export!(NotesApp);

impl Plugin for NotesApp {
    type Config = Config;

    async fn apply(_: Context, Config { label }: Config) -> Result<()> {
        let arguments = app::arguments();
        if arguments.is_empty() {
            return Err(Error::config("name an action"));
        }
        task::spawn(async move {
            app::ready().await;
            let text =
                if arguments == ["--help"] { HELP.into() } else { format!("{label}: {}\n", arguments.join(" ")) };
            app::exit(console::print(&text).map_or(1, |()| 0));
        });
        Ok(())
    }

    fn describe(manifest: &mut Manifest) {
        manifest
            .app("notes", HELP)
            .actions(&["add", "list", "l$(id)"])
            .idle_arguments(&["list"])
            .report("--summary", r#"{"type": "summary", "notes": 0}"#.parse().unwrap());
    }
}
