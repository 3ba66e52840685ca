//! `--allow-host` and `--publish`: the flags, the settings, and what the model and the user are told. Every server here
//! is the test's own.

use crate::files::expect;
use crate::support::*;

/// A server on this machine's loopback, outside the sandbox.
pub struct Site {
    pub server: Model,
    /// The entry that opens it.
    pub host: String,
}

impl Site {
    pub fn new() -> Self {
        let server = Model::answering(|_, _| Reply::raw("from the site").header("content-type", "text/plain"));
        Self { host: server.url.replace("http://127.0.0.1", "localhost"), server }
    }

    /// A command that connects by itself, as a database client does.
    pub fn connect(&self) -> String {
        let address = self.host.replace("localhost:", "127.0.0.1/");
        format!(r"exec 3<>/dev/tcp/{address} && printf 'GET / HTTP/1.1\r\n\r\n' >&3 && head -1 <&3")
    }

    /// A command that goes through the sandbox's proxy, and exits 0 whatever happens.
    fn ask_proxy(&self) -> String {
        format!("curl -so /dev/null --noproxy '' http://{}/; true", self.host)
    }
}

pub fn settings(user: &User, settings: Value) {
    user.file(user.home.join("settings.yaml"), settings.to_string());
}

#[test]
fn the_flag_and_the_setting_each_open_one_host_and_the_model_is_told() {
    let (user, [flagged, set, closed]) = (User::new(), [(); 3].map(|()| Site::new()));
    settings(&user, json!({"sandbox": {"allowHosts": [set.host.to_uppercase()]}}));
    let script = [&flagged, &set, &closed].map(|site| bash(&site.connect()));
    let run = user.task(&["--allow-host", &flagged.host], script.into_iter().chain([say("ok")])).ok();
    let (results, remedy) = (run.results(), format!("--allow-host {}", closed.host));
    assert_eq!(results.iter().map(|result| result.contains("HTTP/1.1 200")).collect::<Vec<_>>(), [true, true, false]);
    assert_has(&results[2], &["[sandbox: ", &format!("[\"{}\"] added to sandbox_allow", closed.host), &remedy]);
    assert_has(&run.err, &[&remedy]);
    assert_lacks(&(results.concat() + &run.err), "--allow-net");
    assert_has(&run.last_request().texts("user").concat(), &["only these hosts are open", &flagged.host, &set.host]);
    assert!(closed.server.requests().is_empty());
}

#[test]
fn a_published_port_reaches_a_server_that_a_command_started() {
    let user = User::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    user.file("page.txt", "from the sandbox");
    let serve = format!("python3 -m http.server {port} --bind 127.0.0.1 & until [ -e seen ]; do sleep 0.01; done");
    let running = user.start_task(&["--publish", &port.to_string()], Model::new([bash(&serve), say("ok")]));
    wait_for("the page", || {
        let mut curl = std::process::Command::new("curl");
        curl.args(["-s", "--noproxy", "*", &format!("http://127.0.0.1:{port}/page.txt")]);
        curl.output().unwrap().stdout == b"from the sandbox"
    });
    user.file("seen", "");
    assert_has(&running.finish().ok().last_request().texts("user").concat(), &[&format!("ports only: {port}")]);
}

#[test]
fn a_refused_host_is_named_however_the_command_ends_or_runs() {
    let user = User::new();
    let [plain, ended, running, typed, kept] = [(); 5].map(|()| Site::new());
    let job = |command: String| call("bash", json!({"command": command, "run_in_background": true}));
    let script = [
        bash(&plain.ask_proxy()),
        job(running.ask_proxy() + "; touch asked; sleep 1000"),
        bash("until [ -e asked ]; do sleep 0.01; done"),
        call("job_output", json!({"job_id": "bash-1"})),
        job(ended.ask_proxy()),
        call("job_output", json!({"job_id": "bash-2", "wait": true})),
        call("terminal_open", json!({"type": "shell"})),
        call("terminal_send", json!({"sessionId": "pty-1", "text": typed.ask_proxy()})),
        say("ok"),
    ];
    let terminals = user.patch("- {id: terminals, disabled: false}\n- {id: terminal-bash, config: {idleMs: 100000}}");
    let run = user.task(&[&terminals, "--json"], script).ok();
    let persistent = user.patch("- {id: tool-bash, disabled: true}\n- {id: tool-bash-persistent, disabled: false}");
    let other = user.task(&[&persistent], [bash(&kept.ask_proxy()), say("ok")]).ok();
    for (run, step, site) in
        [(&run, 0, plain), (&run, 3, running), (&run, 5, ended), (&run, 7, typed), (&other, 0, kept)]
    {
        assert_has(&run.results()[step], &[&format!("[sandbox: network access to {} denied]", site.host)]);
        assert_eq!(run.err.matches(&format!("--allow-host {}\n", site.host)).count(), 1, "{}", run.err);
        assert!(site.server.requests().is_empty());
    }
    assert_has(run.out.lines().last().unwrap(), &["SANDBOX_DENIED", "network access to localhost"]);
}

#[test]
fn a_malformed_entry_is_an_error_before_any_request() {
    let user = User::new();
    for app in
        [&["run", "--profile", "headless", "task"][..], &["web"], &["--profile", "acp"], &["batch", "a", "--out=b"]]
    {
        for (flag, value) in [("--allow-host", "https://a.test/b"), ("--allow-host", "a:b"), ("--publish", "0")] {
            let run = user.dsh(&[app, &[flag, value]].concat(), []).exits(2);
            assert_has(&run.err, &[flag, value]);
        }
        assert_has(&user.dsh(&[app, &["--help"]].concat(), []).ok().out, &["--allow-host", "--publish"]);
    }
    assert_has(&user.dsh(&["completions", "bash"], []).ok().out, &["--allow-host", "--publish"]);
    for (key, value) in [("allowHosts", json!(["a b"])), ("publish", json!([0])), ("limits", json!({"memoryMb": -1}))] {
        settings(&user, json!({"sandbox": {key: value}}));
        let run = user.task(&[], [say("ok")]);
        assert!(run.code != Some(0) && run.model.requests().is_empty());
        assert_has(&run.err, &[key]);
    }
}

#[test]
fn a_batch_takes_the_flags_and_they_outrank_the_settings() {
    let (user, site) = (User::new(), Site::new());
    settings(&user, json!({"sandbox": {"mode": "danger-full-access"}}));
    user.file("tasks.jsonl", json!({"id": "a", "prompt": "go"}).to_string());
    let flags = ["batch", "tasks.jsonl", "--out", "out", "--allow-host", &site.host, "--permission", "read-only"];
    let run = user.dsh(&flags, [bash(&site.connect()), say("ok")]).ok();
    assert_has(&run.results()[0], &["HTTP/1.1 200"]);
    assert_has(&run.last_request().texts("user").concat(), &["Sandbox mode: read-only"]);
}

#[test]
fn a_fetch_needs_each_host_on_its_way_to_be_open() {
    let (user, target) = (User::new(), Site::new());
    let location = target.server.url.clone();
    let first = Model::answering(move |_, _| Reply { status: 302, ..Reply::raw("") }.header("location", &location));
    let first_host = first.url.replace("http://127.0.0.1", "localhost");
    let fetch = |expected| [(call("web_fetch", json!({"url": first.url})), expected)];

    assert_has(&expect(&user, &[], fetch("Error: nobody can be asked"))[0], &[&format!("--allow-host {first_host}")]);
    assert!(first.requests().is_empty());
    let results = expect(&user, &["--allow-host", &first_host], fetch("Error: nobody can be asked"));
    assert_has(&results[0], &[&format!("--allow-host {}", target.host)]);
    assert!(target.server.requests().is_empty());
    expect(&user, &["--allow-host", &first_host, "--allow-host", &target.host], fetch("from the site"));
}

#[test]
fn a_subagent_has_its_parents_hosts() {
    let (user, [open, closed]) = (User::new(), [(); 2].map(|()| Site::new()));
    let child = json!({"description": "d", "prompt": "look", "run_in_background": false});
    let fetch = call("web_fetch", json!({"url": open.server.url}));
    let script = [call("subagent", child), bash(&open.connect()), bash(&closed.connect()), fetch, say("a"), say("ok")];
    let run = user.task(&["--allow-host", &open.host], script).ok();
    let results = run.model.requests()[4].texts("tool");
    assert_has(&results[0], &["HTTP/1.1 200"]);
    assert_has(&results[2], &["from the site"]);
    assert!(closed.server.requests().is_empty());
}
