//! `dsh mcp`: keeps the file of rows that the base bundle includes for MCP servers.

mod request;
mod server;

use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::host::{app, console, launch, yaml};
use dsh_sdk::prelude::*;
use dsh_sdk::{task, text};
use request::{HELP, Request};
use serde_json::Value;
use server::Server;

const HEADING: &str = "# The rows of `dsh mcp`, which rewrites this file and keeps no comments.\n";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    file: String,
}

struct McpCli;
export!(McpCli);

impl Plugin for McpCli {
    type Config = Config;

    async fn apply(_: Context, Config { file }: Config) -> Result<()> {
        task::spawn(async move {
            app::ready().await;
            let ended = match Request::parse(app::arguments()) {
                Ok(request) => run(&file, request).await.map_err(|error| (error.message, 1)),
                Err(why) => Err((format!("{why}\nSee `dsh mcp --help`."), 2)),
            };
            app::exit(match ended {
                Ok(said) => console::print(&text::escape_controls(&said)).map_or(1, |()| 0),
                Err((why, code)) => {
                    console::print_error(&format!("dsh: {}\n", text::escape_controls(&why)));
                    code
                }
            });
        });
        Ok(())
    }
}

async fn run(file: &str, request: Request) -> Result<String> {
    let (servers, network) = match request {
        Request::Help => return Ok(HELP.into()),
        Request::List => return Ok(load(file).await?.iter().map(line).collect()),
        Request::Remove(name) => {
            let remove = |rows: &mut Vec<Value>| match rows.iter().position(|row| row["id"] == name) {
                Some(at) => Ok(format!("Removed {}", line(&rows.remove(at)))),
                None => Err(invalid(format!("there is no MCP server {name:?}; `dsh mcp list` shows them"))),
            };
            return change(file, remove).await;
        }
        Request::Add { name, server, network } => (vec![(name, *server)], network),
        Request::Import { file, network } => (read_servers(file).await?, network),
    };
    // All of them or none.
    let add = |rows: &mut Vec<Value>| {
        let added = servers.into_iter().map(|(name, server)| {
            if rows.iter().any(|row| row["id"] == name) {
                return Err(invalid(format!("there is an MCP server {name:?} already; remove it first")));
            }
            rows.push(server.into_row(&name, network).map_err(|why| invalid(format!("can't add {name:?}: {why}")))?);
            Ok(format!("Added {}", line(&rows[rows.len() - 1])))
        });
        added.collect()
    };
    change(file, add).await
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

/// What a server is, and what it is given.
fn line(row: &Value) -> String {
    let (config, grant) = (&row["config"], &row["grants"]["process"][0]);
    let texts =
        |value: &Value| Vec::from_iter(value.as_array().into_iter().flatten().filter_map(Value::as_str)).join(" ");
    let place = match config["url"].as_str() {
        Some(url) => url.split('?').next().unwrap_or(url).into(),
        None => format!("{} {}", config["command"].as_str().unwrap_or_default(), texts(&config["args"])),
    };
    let secrets =
        row["grants"]["http"][0]["secret"]["name"].as_str().map_or_else(|| texts(&grant["secrets"]), String::from);
    let notes = [
        grant.is_object().then(|| if grant["network"] == true { "network" } else { "no network" }.to_string()),
        (!secrets.is_empty()).then(|| format!("secrets: {secrets}")),
        (row["disabled"] == true).then(|| "disabled".into()),
    ];
    let notes: String = notes.into_iter().flatten().map(|note| format!("  [{note}]")).collect();
    format!("{}  {}{notes}\n", row["id"].as_str().unwrap_or_default(), place.trim_end())
}

async fn load(file: &str) -> Result<Vec<Value>> {
    let bytes = match File::open(file.into(), OpenMode::Read).await {
        Err(error) if error.is("FS_NOT_FOUND") => Vec::new(),
        opened => opened?.read(0, u64::MAX).await?,
    };
    let rows: Option<Vec<Value>> = serde_json::from_str(&yaml::parse(&String::from_utf8_lossy(&bytes), file)?)?;
    Ok(rows.unwrap_or_default())
}

/// The draft is also the lock, so that two changes at once can't lose one.
async fn change(file: &str, edit: impl FnOnce(&mut Vec<Value>) -> Result<String>) -> Result<String> {
    let path = format!("{file}.new");
    let draft = File::open(path.clone(), OpenMode::Create).await;
    let draft =
        draft.map_err(|error| invalid(format!("{error}; unless another `dsh mcp` is running, remove {path}")))?;
    let write = async {
        let mut rows = load(file).await?;
        let said = edit(&mut rows)?;
        draft.append(format!("{HEADING}{:#}\n", Value::from(rows)).into()).await?;
        draft.sync().await?;
        storage::rename(path.clone(), file.into(), true).await.map(|()| said)
    };
    let written = write.await;
    if written.is_err() {
        storage::remove(path).await?;
    }
    written
}

fn invalid(why: String) -> Error {
    Error::new("INVALID", why)
}
