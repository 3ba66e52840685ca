//! The MCP client and `dsh mcp`, against a server on the official SDK.

use crate::files::expect;
use crate::support::*;
use std::process::Command;

const SERVER: &str = include_str!("../servers/mcp_server.py");

/// The path of a Python that has the `mcp` package.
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

fn edit_row(user: &User, old: &str, new: &str) {
    let file = user.home.join("mcp.yml");
    let text = std::fs::read_to_string(&file).unwrap();
    assert_has(&text, &[old]);
    user.file(file, text.replace(old, new));
}

/// Makes the first call, then the second until its result has `wanted`.
fn call_until(user: &User, first: Reply, again: fn() -> Reply, wanted: &'static str) -> Vec<String> {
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
    assert_has(&call_until(&user, tool("die", json!({})), sum, "40002")[0], &["Error: ", "the MCP server demo"]);
}

#[test]
fn streamable_http_carries_a_secret_and_list_changes_and_reconnects() {
    let (mut user, port) = (User::new(), free_port());
    let script = user.file("server.py", SERVER);
    // The shell starts the server a second time after it dies.
    let mut command = Command::new("sh");
    command
        .args(["-c", r#""$@"; exec "$@""#, "sh", &python()])
        .arg(script)
        .args([&port.to_string(), "streamable-http"]);
    let _server = Daemon::start(&mut command, port);
    let url = format!("http://127.0.0.1:{port}/mcp");
    mcp(user.set("SERVER_TOKEN", "hush-hush"), &["add", "demo", "--url", &url, "--secret", "SERVER_TOKEN"]).ok();
    expect(&user, &[], [(sum(), "40002"), (tool("bearer", json!({})), "matches: True")]);
    call_until(&user, tool("grow", json!({})), || tool("extra", json!({})), "brand new");
    assert_has(&call_until(&user, tool("die", json!({})), sum, "40002")[0], &["Error: ", "the MCP server demo"]);
}

#[test]
fn a_server_with_the_old_sse_transport_is_recognised() {
    let (user, port) = (User::new(), free_port());
    let script = user.file("server.py", SERVER);
    let _server = Daemon::start(Command::new(python()).arg(script).args([&port.to_string(), "sse"]), port);
    let server = json!({"type": "sse", "url": format!("http://127.0.0.1:{port}/sse")});
    user.file(".mcp.json", json!({"mcpServers": {"demo": server}}).to_string());
    mcp(&user, &["import", ".mcp.json"]).ok();
    expect(&user, &[], [(sum(), "40002"), (tool("book", json!({})), "cancel")]);
}

#[test]
fn a_form_is_checked_and_reviewed_and_the_persons_time_does_not_count() {
    let user = User::new();
    add_stdio(&user, &[]);
    edit_row(&user, "serverName:", "toolCallTimeoutMs: 3000\n    serverName:");
    let model = Model::new([tool("book", json!({})), say("ok")]);
    let mut terminal = Terminal::start(&user, model, &[&HEADLESS[..], &["book it"]].concat(), false);
    terminal.wait_for("Guests (required)");
    std::thread::sleep(std::time::Duration::from_millis(3100));
    let answers = ["two", "1", "change the answers", "2", "", "send"];
    for (count, answer) in (1..).zip(answers) {
        terminal
            .wait_until(|screen| screen.matches("Your answer: ").count() + screen.matches("words: ").count() == count);
        terminal.press(&format!("{answer}\n"));
    }
    let run = terminal.finish().ok();
    assert_has(&run.err, &["[MCP server demo]", "Which table?", "Guests: (it must be a whole number)", "keeps Yes"]);
    assert_eq!(run.results(), ["accept: guests=2 outside=True"]);
}

#[test]
fn a_row_that_does_not_grant_questions_asks_none() {
    let user = User::new();
    add_stdio(&user, &[]);
    edit_row(&user, "- questions", "- attachments");
    let model = Model::new([tool("book", json!({})), say("ok")]);
    let terminal = Terminal::start(&user, model, &[&HEADLESS[..], &["book it"]].concat(), false);
    assert_eq!(terminal.finish().ok().results(), ["cancel: None"]);
}

#[test]
fn a_slow_call_ends_and_the_server_stays_usable() {
    let user = User::new();
    add_stdio(&user, &[]);
    edit_row(&user, "serverName:", "toolCallTimeoutMs: 3000\n    serverName:");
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

#[test]
fn add_and_remove_keep_the_comments_and_the_other_rows() {
    let user = User::new();
    let block = "# Mine.\n- id: mine # off for now\n  name: mcp-client\n  disabled: true\n  config: {command: !!js process.execPath}\n# End.\n";
    let flow =
        "# Mine.\n[\n  # Off for now.\n  {\"id\": \"mine\", \"name\": \"mcp-client\", \"disabled\": true} # why\n]\n";
    for text in [block, flow, &format!("\u{feff}---\n{block}...\n").replace('\n', "\r\n"), "# None yet.\n", ""] {
        let path = user.file(user.home.join("mcp.yml"), text);
        mcp(&user, &["add", "extra", "--", "no-such-server", "a # b"]).ok();
        let added = std::fs::read_to_string(&path).unwrap();
        assert_has(&added, &Vec::from_iter(text.lines().filter_map(|line| Some(&line[line.find('#')?..]))));
        assert_has(&mcp(&user, &["list"]).ok().out, &["extra  no-such-server a # b  [no network]\n"]);
        assert_has(&user.task(&[], [say("ok")]).ok().err, &["MCP server extra"]);

        mcp(&user, &["remove", "extra"]).ok();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_file_that_can_not_be_edited_is_left_as_it_is() {
    let user = User::new();
    for (bytes, cause) in [
        (&b"# caf\xe9\n- {id: a}\n"[..], "save it as UTF-8"),
        (b"id: a\n", "must be a list of rows"),
        (b"- {id: a\n", "mcp.yml:2: invalid YAML"),
        (b"- {id: &key a}\n- {id: b, *key : 1}\n", "use an editor"),
    ] {
        let path = user.file(user.home.join("mcp.yml"), bytes);
        assert_has(&mcp(&user, &["remove", "a"]).exits(1).err, &[cause]);
        assert_eq!(std::fs::read(path).unwrap(), bytes);
    }
}

#[test]
fn a_fault_of_a_server_spoils_nothing_else() {
    let user = User::new();
    let script = user.file("server.py", include_str!("../servers/sloppy_mcp_server.py")).display().to_string();
    mcp(&user, &["add", "demo", "--", &python(), &script]).ok();
    let steps = [
        (tool("deep", json!({})), "Error: its answer can't be read"),
        (tool("echo", json!({"count": "3", "more": "4"})), "{\"count\": 3, \"more\": \"4\"} \u{fffd}"),
        (tool("bare", json!({})), "{}"),
    ];
    expect(&user, &[], steps);
}
