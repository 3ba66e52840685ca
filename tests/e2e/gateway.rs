//! What commands reach through `--allow-host` and `--publish`, with real clients and under each backend.

use crate::support::*;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

/// This address is on loopback, but commands reach it only through the proxy, as they do any other machine.
const ELSEWHERE: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

fn users() -> [User; 2] {
    let mut on_fallback = User::new();
    on_fallback.set("DSH_SANDBOX", "landlock");
    [User::new(), on_fallback]
}

/// Returns the server with its host and port.
fn registries(user: &User) -> (Daemon, String) {
    let (script, port) = (user.file("../registries.py", include_str!("../servers/registries.py")), free_port());
    let mut command = Command::new("python3");
    command.arg(script).args([ELSEWHERE.to_string(), port.to_string()]);
    (Daemon::start_at(&mut command, (ELSEWHERE, port).into()), format!("{ELSEWHERE}:{port}"))
}

/// The program itself, since a launcher such as rustup's depends on the real home.
fn real_path(locate: &[&str]) -> String {
    String::from_utf8(Command::new(locate[0]).args(&locate[1..]).output().unwrap().stdout).unwrap().trim().into()
}

#[test]
fn pip_npm_and_cargo_install_from_an_allowed_host() {
    let python = real_path(&["python3", "-c", "import sys; print(sys.executable)"]);
    let toolchain = real_path(&["rustc", "--print", "sysroot"]);
    for user in users() {
        let (_server, host) = registries(&user);
        user.file("package.json", "{}");
        user.file(
            "Cargo.toml",
            "[workspace]\n[package]\nname = \"app\"\n[dependencies]\ngreeting = {version = \"1\", registry = \"own\"}",
        );
        user.file("src/main.rs", "fn main() { println!(\"{}\", greeting::TEXT) }");
        user.file(".cargo/config.toml", format!("registries.own.index = \"sparse+http://{host}/cargo/\""));
        let script = [
            bash(&format!(
                "{python} -m venv env && env/bin/pip install -i http://{host}/pip greeting && env/bin/python -m greeting"
            )),
            bash(&format!("npm install --no-audit --registry http://{host}/npm greeting && node -r greeting -e ''")),
            bash(&format!("PATH={toolchain}/bin:$PATH cargo run")),
            say("ok"),
        ];
        let results = user.task(&["--allow-host", &host], script).ok().results();
        for (result, expected) in results.iter().zip(["from pip", "from npm", "from cargo"]) {
            assert_has(result, &[expected]);
        }
    }
}

#[test]
fn a_host_that_is_not_allowed_is_named_and_never_connected_to() {
    for user in users() {
        let (listener, (_server, allowed)) = (TcpListener::bind((ELSEWHERE, 0)).unwrap(), registries(&user));
        let other = listener.local_addr().unwrap().to_string();
        let script = [
            bash(&format!("curl -fsS --proxytunnel http://{allowed}/cargo/config.json")),
            bash(&format!("curl -sS http://{other}/")),
            bash(&format!("curl -sS --proxytunnel http://{other}/")),
            bash(&format!("curl -sS --noproxy '*' http://{other}/")),
            bash("curl -sS https://refused.test/"),
            say("ok"),
        ];
        let run = user.task(&["--allow-host", &allowed], script).ok();
        let results = run.results();
        assert_has(&results[0], &["/cargo/crates"]);
        results[1..3].iter().for_each(|result| assert_has(result, &[&format!("--allow-host {other}")]));
        assert_has(&results[4], &["--allow-host refused.test"]);
        assert_has(&run.err, &[&other, "refused.test"]);
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}

#[test]
fn an_allowed_name_goes_to_the_users_proxy_with_a_password_that_commands_lack() {
    let (mut user, proxy) = (User::new(), Model::answering(|_, _| Reply::raw("from the proxy")));
    user.set("ALL_PROXY", proxy.url.replace("//", "//me:hunter2@"));
    let script = [
        bash("curl -sS -H 'Host: other.test' http://files.corp.test/a?b; env | grep -c hunter2"),
        bash("curl -sS -m 10 https://files.corp.test/; curl -sS http://corp.test/"),
        say("ok"),
    ];
    let results = user.task(&["--allow-host", "*.corp.test"], script).ok().results();
    assert_has(&results[0], &["from the proxy0"]);
    let requests = proxy.requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| &*it.target)),
        ["http://files.corp.test/a?b", "files.corp.test:443"]
    );
    assert_eq!(requests[0].header("host"), Some("files.corp.test"));
    assert!(requests.iter().all(|request| request.header("proxy-authorization") == Some("Basic bWU6aHVudGVyMg==")));
}

#[test]
fn a_test_suite_uses_a_database_outside_the_sandbox() {
    // PostgreSQL refuses to run as root.
    let as_ordinary_user = |program: &str| {
        let is_root = rustix::process::geteuid().is_root();
        let mut command = Command::new(if is_root { "unshare" } else { program });
        command.args(["--map-user=65534", "--map-group=65534", program].iter().filter(|_| is_root));
        command
    };
    let (owner, port) = (User::new(), free_port());
    let data = owner.outside.join("data");
    let made =
        as_ordinary_user("initdb").args(["--no-sync", "--auth=trust", "--username=app"]).arg(&data).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let port_text = port.to_string();
    let _server = Daemon::start(as_ordinary_user("postgres").args(["-p", &port_text, "-k", "", "-D"]).arg(data), port);
    wait_for("the database", || {
        Command::new("pg_isready").args(["-qh", "localhost", "-p", &port_text]).status().unwrap().success()
    });

    for user in users() {
        let query = "create temp table t (n int); insert into t values (6), (7); select sum(n) from t";
        let suite = format!(
            "import subprocess, unittest\nclass Sums(unittest.TestCase):\n  def test_sum(self):\n    \
             self.assertEqual(subprocess.check_output(['psql', '-qAt', 'postgres://app@localhost:{port}/postgres', '-c', {query:?}]), b'13\\n')"
        );
        user.file("test_sums.py", suite);
        let script = || [bash("python3 -m unittest"), say("ok")];
        let allow = format!("--allow-host localhost:{port}");
        assert_has(&user.task(&[], script()).ok().results()[0], &["FAILED", &allow]);
        assert_has(&user.task(&Vec::from_iter(allow.split(' ')), script()).ok().results()[0], &["Ran 1 test", "\nOK"]);
    }
}

#[test]
fn a_published_server_is_reached_from_the_machine_until_the_run_ends() {
    for user in users() {
        let port = free_port();
        user.file("index.html", "from the sandbox");
        let serve = format!(
            "python3 -m http.server {port} >/dev/null 2>&1 & until curl -s localhost:{port}; do sleep 0.05; done"
        );
        let model = Model::answering(move |count, _| {
            if count == 0 {
                return bash(&serve);
            }
            let (mut stream, mut page) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
            stream.write_all(b"GET / HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut page)).unwrap();
            say(&page)
        });
        let run = user.start_task(&["--publish", &port.to_string()], model).finish().ok();
        assert_has(&run.out, &["from the sandbox"]);
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    }
}
