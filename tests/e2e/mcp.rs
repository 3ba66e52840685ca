//! The MCP client and `dsh mcp`, against a server on the official SDK.

use crate::files::expect;
use crate::support::*;
use std::process::Command;

const SERVER: &str = include_str!("../servers/mcp_server.py");

/// One that has the `mcp` package.
fn python() -> String {
    std::env::var("MCP_PYTHON").expect("./x test sets MCP_PYTHON")
}

fn tool(name: &str, arguments: Value) -> Reply {
    call(&format!("mcp__demo__{name}"), arguments)
}

fn mcp(user: &User, arguments: &[&str]) -> Run {
    user.dsh(&[&["mcp"], arguments].concat(), [])
}

fn add_stdio(user: &User, flags: &[&str]) {
    let script = user.file("server.py", SERVER).display().to_string();
    mcp(user, &[&["add", "demo"], flags, &["--", &python(), &script]].concat()).ok();
}

/// Makes the first call, then the second until its result has `wanted`.
fn until(user: &User, first: Reply, again: fn() -> Reply, wanted: &'static str) -> Vec<String> {
    let model = Model::answering(move |count, request| match count {
        0 => first.clone(),
        _ if request.texts("tool").last().unwrap().contains(wanted) => say("done"),
        _ => {
            std::thread::sleep(std::time::Duration::from_millis(300));
            again()
        }
    });
    user.start_task(&[], model).finish().ok().results()
}

fn sum() -> Reply {
    tool("add", json!({"a": 40_000, "b": 2}))
}

#[test]
fn a_stdio_server_gets_only_what_its_row_grants() {
    let (mut user, local) = (User::new(), Model::new([]));
    let connect = || tool("connect", json!({"port": local.url.rsplit(':').next().unwrap().parse::<u16>().unwrap()}));
    add_stdio(user.set("SERVER_TOKEN", "hush-hush"), &[]);
    let steps = [
        (sum(), "40002"),
        (tool("add", json!({"a": "x"})), "Error: add"),
        (tool("token", json!({})), "0 characters"),
        (tool("touch", json!({"path": "made"})), "made"),
        (tool("touch", json!({"path": "../outside/made"})), "Error: touch"),
        (connect(), "Error: connect"),
    ];
    expect(&user, &[], steps);

    mcp(&user, &["remove", "demo"]).ok();
    add_stdio(&user, &["--allow-net", "--secret", "SERVER_TOKEN"]);
    let results = expect(&user, &[], [(tool("token", json!({})), "9 characters"), (connect(), "connected")]);
    assert_lacks(&results[0], "hush-hush");
}

#[test]
fn a_changed_list_is_followed_and_a_dead_server_restarted() {
    let user = User::new();
    add_stdio(&user, &[]);
    expect(&user, &[], [(tool("grow", json!({})), "grown"), (tool("extra", json!({})), "brand new")]);
    assert_has(&until(&user, tool("die", json!({})), sum, "40002")[0], &["Error: ", "the MCP server demo"]);
}

#[test]
fn streamable_http_carries_a_secret_and_list_changes_and_reconnects() {
    let (mut user, port) = (User::new(), free_port());
    let script = user.file("server.py", SERVER);
    let mut twice = Command::new("sh");
    twice.args(["-c", r#""$@"; exec "$@""#, "sh", &python()]).arg(script).arg(port.to_string());
    let _server = Daemon::start(&mut twice, port);
    let url = format!("http://127.0.0.1:{port}/mcp");
    mcp(user.set("SERVER_TOKEN", "hush-hush"), &["add", "demo", "--url", &url, "--secret", "SERVER_TOKEN"]).ok();
    expect(&user, &[], [(sum(), "40002"), (tool("bearer", json!({})), "matches: True")]);
    until(&user, tool("grow", json!({})), || tool("extra", json!({})), "brand new");
    assert_has(&until(&user, tool("die", json!({})), sum, "40002")[0], &["Error: ", "the MCP server demo"]);
}

#[test]
fn a_slow_call_ends_and_the_server_stays_usable() {
    let user = User::new();
    add_stdio(&user, &[]);
    let file = user.home.join("mcp.yml");
    let hasty = std::fs::read_to_string(&file)
        .unwrap()
        .replace("\"serverName\"", "\"toolCallTimeoutMs\": 3000, \"serverName\"");
    user.file(file, hasty);
    expect(&user, &[], [(tool("stall", json!({})), "Error: demo did not answer within 3000 ms"), (sum(), "40002")]);
}

#[test]
fn servers_are_imported_listed_and_removed_and_broken_ones_stop_no_run() {
    let (user, junk) = (User::new(), Model::answering(|_, _| Reply::raw("<html>")));
    let servers =
        json!({"absent": {"command": "no-such-server"}, "mute": {"command": "false"}, "junk": {"url": junk.url}});
    user.file(".mcp.json", format!("\u{feff}{:#}", json!({"mcpServers": servers})).replace('\n', "\r\n"));
    mcp(&user, &["import", ".mcp.json"]).ok();
    assert_has(&mcp(&user, &["import", ".mcp.json"]).exits(1).err, &["already"]);
    assert_has(&user.task(&[], [say("ok")]).ok().err, &["MCP server absent", "MCP server mute", "MCP server junk"]);

    mcp(&user, &["remove", "junk"]).ok();
    assert_eq!(mcp(&user, &["list"]).ok().out, "absent  no-such-server  [no network]\nmute  false  [no network]\n");
    assert_has(&mcp(&user, &["remove", "junk"]).exits(1).err, &["dsh mcp list"]);
}
