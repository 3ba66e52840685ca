//! `dsh models`: lists what each provider that has its key says of its models.

mod table;

use dsh_sdk::host::{app, console};
use dsh_sdk::llm::{CallConfig, ModelInfo, ProviderInfo, llm};
use dsh_sdk::prelude::*;
use dsh_sdk::{extra, task, text};
use lexopt::prelude::*;
use serde_json::{Value, json};

const HELP: &str = include_str!("help.txt");

struct ModelsCli;
export!(ModelsCli);

impl Plugin for ModelsCli {
    type Config = NoConfig;

    fn describe(manifest: &mut Manifest) {
        manifest.app("models", HELP);
    }

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let printed = match Options::parse() {
                Ok(None) => console::print(HELP).map_err(|error| (error.message, 1)),
                Ok(Some(options)) => list(&cx, options).await.map_err(|error| (error.message, 1)),
                Err(why) => Err((format!("{why}\nSee `dsh models --help`."), 2)),
            };
            if let Err((why, _)) = &printed {
                console::print_error(&format!("dsh: {}\n", text::escape_controls(why)));
            }
            app::exit(printed.map_or_else(|(_, code)| code, |()| 0));
        });
        Ok(())
    }
}

#[derive(Default)]
struct Options {
    /// In lower case.
    words: Vec<String>,
    is_json: bool,
}

impl Options {
    /// Gives `None` if the user asked for help.
    fn parse() -> Result<Option<Self>, lexopt::Error> {
        let (mut parser, mut options) = (lexopt::Parser::from_args(app::arguments()), Self::default());
        while let Some(argument) = parser.next()? {
            match argument {
                Short('h') | Long("help") => return Ok(None),
                Long("json") => options.is_json = true,
                Value(word) => options.words.push(word.string()?.to_lowercase()),
                _ => return Err(argument.unexpected()),
            }
        }
        Ok(Some(options))
    }

    fn selects(&self, name: &str) -> bool {
        self.words.iter().all(|word| name.to_lowercase().contains(word))
    }
}

async fn list(cx: &Context, options: Options) -> Result<()> {
    let (mut models, mut keyless, mut unlisted) = (Vec::new(), Vec::new(), Vec::new());
    for ProviderInfo { name, models: mut ids, extra } in llm::providers(cx).await? {
        if let Some(key) = extra::get_as::<String>(&extra, "missingKey") {
            keyless.extend(options.selects(&name).then(|| format!("{name} ({key})")));
            continue;
        }
        ids.extend(extra::get_as::<Vec<String>>(&extra, "catalogue").unwrap_or_default());
        ids.sort();
        ids.dedup();
        unlisted.extend((ids.is_empty() && options.selects(&name)).then(|| name.clone()));
        for id in ids.iter().filter(|id| options.selects(&format!("{name}/{id}"))) {
            models.push(facts(llm::describe(cx, CallConfig::new(&name, id)).await?));
        }
    }
    if options.is_json {
        console::print(&models.iter().map(|model| format!("{model}\n")).collect::<String>())?;
    } else if !models.is_empty() {
        console::print(&text::escape_controls(&table::write(&models)))?;
    } else if keyless.is_empty() && unlisted.is_empty() {
        console::print_error("No model that dsh knows has those words. You can use any id that its provider serves.\n");
    }
    for (what, names) in
        [("These take any model that their server has", unlisted), ("These need a key; see `dsh auth --help`", keyless)]
    {
        if !names.is_empty() {
            console::print_error(&text::escape_controls(&format!("{what}: {}.\n", names.join(", "))));
        }
    }
    Ok(())
}

fn facts(ModelInfo { config, context_window, takes_images, extra, .. }: ModelInfo) -> Value {
    let [output_limit, reasons, prices] = ["outputLimit", "reasons", "prices"].map(|key| extra::get(&extra, key));
    json!({
        "provider": config.provider, "model": config.model, "contextWindow": context_window,
        "outputLimit": output_limit, "takesImages": takes_images, "reasons": reasons, "prices": prices,
    })
}
