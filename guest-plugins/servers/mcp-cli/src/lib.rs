//! `dsh mcp`: lists and edits the file of rows that the base bundle includes for MCP servers.

mod file;
mod login;
mod request;
mod server;

use dsh_sdk::host::{app, console, launch};
use dsh_sdk::prelude::*;
use dsh_sdk::{task, text};
use file::ServerFile;
use request::{HELP, Request};
use serde_json::Value;
use server::Server;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    file: String,
}

struct McpCli;
export!(McpCli);

impl Plugin for McpCli {
    type Config = Config;

    fn describe(manifest: &mut Manifest) {
        manifest.app("mcp", HELP).actions(&["add", "import", "list", "login", "logout", "remove"]);
    }

    async fn apply(cx: Context, Config { file }: Config) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let result = match Request::parse(app::arguments()) {
                Ok(request) => run(&cx, &file, request).await.map_err(|error| (error.message, 1)),
                Err(why) => Err((format!("{why}\nSee `dsh mcp --help`."), 2)),
            };
            app::exit(match result {
                Ok(output) => console::print(&text::escape_controls(&output)).map_or(1, |()| 0),
                Err((why, code)) => {
                    console::print_error(&format!("dsh: {}\n", text::escape_controls(&why)));
                    code
                }
            });
        });
        Ok(())
    }
}

/// Returns the text to print.
async fn run(cx: &Context, path: &str, request: Request) -> Result<String> {
    match request {
        Request::Help => Ok(HELP.into()),
        Request::List => Ok(ServerFile::read(path).await?.rows().iter().map(summary).collect()),
        Request::Login(name, options) => login::log_in(cx, path, &name, options).await,
        Request::Logout(name) => login::log_out(cx, path, &name).await,
        Request::Remove(name) => {
            let row = ServerFile::change(path, |file| file.remove(file.index_of(&name)?)).await?;
            login::remove(cx, &row).await.map(|_| format!("Removed {}", summary(&row)))
        }
        Request::Add { name, server, network } => {
            ServerFile::change(path, |file| add(file, &name, *server, network)).await
        }
        Request::Import { file: source, network } => {
            // One change holds all of the servers, so that a bad one leaves the file as it was.
            let servers = read_servers(source).await?.into_iter();
            ServerFile::change(path, |file| servers.map(|(name, server)| add(file, &name, server, network)).collect())
                .await
        }
    }
}

fn add(file: &mut ServerFile, name: &str, server: Server, network: bool) -> Result<String> {
    if file.find(name).is_some() {
        return Err(invalid(format!("there is an MCP server {name:?} already; remove it first")));
    }
    let row = server.into_row(name, network).map_err(|why| invalid(format!("can't add {name:?}: {why}")))?;
    let output = format!("Added {}", summary(&row));
    file.push(row).map(|()| output)
}

async fn read_servers(file: String) -> Result<Vec<(String, Server)>> {
    let unusable = |why: String| invalid(format!("{file} must be JSON with servers under `mcpServers`: {why}"));
    let text = launch::read_named(file.clone()).await?;
    let document: Value = serde_json::from_str(&text).map_err(|error| unusable(error.to_string()))?;
    let servers = document["mcpServers"].as_object().or(document["servers"].as_object()).filter(|all| !all.is_empty());
    let read = |(name, server): (&String, &Value)| {
        Server::deserialize(server)
            .map(|server| (name.clone(), server))
            .map_err(|error| unusable(format!("{name}: {error}")))
    };
    servers.ok_or_else(|| unusable("it has none".into()))?.iter().map(read).collect()
}

/// One line that gives a server's name, its command or URL, and its grants.
fn summary(row: &Value) -> String {
    let (config, grant) = (&row["config"], &row["grants"]["process"][0]);
    let texts =
        |value: &Value| Vec::from_iter(value.as_array().into_iter().flatten().filter_map(Value::as_str)).join(" ");
    let target = match config["url"].as_str() {
        Some(url) => url.split('?').next().unwrap_or(url).into(),
        None => format!("{} {}", config["command"].as_str().unwrap_or_default(), texts(&config["args"])),
    };
    let secrets =
        row["grants"]["http"][0]["secret"]["name"].as_str().map_or_else(|| texts(&grant["secrets"]), String::from);
    let notes = [
        grant.is_object().then(|| if grant["network"] == true { "network" } else { "no network" }.to_string()),
        (!secrets.is_empty()).then(|| format!("secrets: {secrets}")),
        login::exists(row).then(|| "logged in".into()),
        (row["disabled"] == true).then(|| "disabled".into()),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| format!("  [{note}]")).collect();
    format!("{}  {}{notes}\n", row["id"].as_str().unwrap_or_default(), target.trim_end())
}

fn invalid(why: String) -> Error {
    Error::new("INVALID", why)
}
