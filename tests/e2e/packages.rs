//! Package managers get the user's settings without their secrets, and caches of the project's own.

use crate::support::*;
use std::fs;
use std::path::Path;

const SECRET: &str = "tok-9f8e7d6c5b4a";

/// Runs `test` for a new user under each backend.
fn with_each_backend(test: impl Fn(User)) {
    for backend in ["namespaces", "landlock"] {
        let (mut user, toolchain) = (User::new(), Path::new(env!("CARGO")).parent().unwrap());
        user.set("DSH_SANDBOX", backend)
            .set("PATH", format!("{}:{}", toolchain.display(), std::env::var("PATH").unwrap()));
        test(user);
    }
}

fn output(user: &User, flags: &[&str], command: &str) -> String {
    user.task(flags, [call("bash", json!({"command": command, "timeoutMs": 170_000})), say("ok")])
        .ok()
        .results()
        .remove(0)
}

#[test]
fn registry_settings_apply_without_their_secrets() {
    with_each_backend(|user| {
        user.file("../.npmrc", format!("registry=https://npm.example/\r\n//npm.example/:_authToken={SECRET}\r\n"));
        user.file(
            "../.config/pip/pip.conf",
            format!("[global]\nindex-url = https://ada:{SECRET}@pip.example/simple\n"),
        );
        user.file("../.yarnrc.yml", format!("npmAuthToken: {SECRET}\n"));
        user.file("../.m2/settings.xml", format!("<settings><id>ours</id><password>{SECRET}</password></settings>"));
        let files = "~/.npmrc ~/.config/pip/pip.conf ~/.yarnrc.yml ~/.m2/* $npm_config_userconfig $PIP_CONFIG_FILE";
        let command = format!(
            "npm config get registry; python3 -m pip config list; cat $MAVEN_USER_HOME/settings.xml
            echo found-$(cat {files} | grep -c {SECRET})"
        );
        let shown = output(&user, &[], &command);
        assert_has(&shown, &["https://npm.example/\n", "'https://pip.example/simple'", "<id>ours</id>", "found-0"]);
        assert_lacks(&shown, SECRET);
        assert_has(
            &output(&user, &["--permission", "read-only"], "cat ${npm_config_userconfig:-~/.npmrc}"),
            &["npm.example"],
        );
    });
}

#[test]
fn a_tools_own_proxy_gives_way_to_the_sandboxs() {
    with_each_backend(|user| {
        user.file("../.config/pip/pip.conf", "[global]\nproxy = http://127.0.0.1:9\n");
        user.file(".npmrc", "https-proxy=http://127.0.0.1:9\n");
        let command = r#"echo $HTTPS_PROXY; npm config get https-proxy; echo $PIP_PROXY; echo $CARGO_HTTP_PROXY"#;
        let closed = output(&user, &[], command);
        let proxies = Vec::from_iter(closed.lines().map(|line| line.trim_end_matches('/')));
        assert!(proxies.len() == 4 && proxies.iter().all(|proxy| *proxy == proxies[0]), "{closed}");
        assert_has(&output(&user, &["--allow-net"], command), &["\nhttp://127.0.0.1:9"]);
    });
}

#[test]
fn caches_last_for_the_project_and_the_users_own_stay_as_they_are() {
    with_each_backend(|user| {
        let caches =
            "$XDG_CACHE_HOME/tool $npm_config_cache $PIP_CACHE_DIR $UV_CACHE_DIR $CARGO_HOME $GOPATH $GRADLE_USER_HOME";
        let own = user.file("../.m2/repository/a/list", "theirs\n");
        user.file("pom.xml", "");
        let fill = format!(
            "for cache in {caches}; do mkdir -p $cache && echo kept >$cache/x; done
            echo ours >>$MAVEN_USER_HOME/repository/a/list; echo ours 2>/dev/null >>~/.m2/repository/a/list; true"
        );
        assert_eq!(output(&user, &[], &fill), "(no output)");
        let count = format!("for cache in {caches}; do cat $cache/x; done 2>/dev/null | grep -c kept");
        assert_eq!(
            output(&user, &[], &format!("{count}; cat $MAVEN_USER_HOME/repository/a/list")),
            "7\ntheirs\nours\n"
        );
        assert_eq!(fs::read_to_string(own).unwrap(), "theirs\n");
        let elsewhere = format!("{count}; cat $DSH_HOME/caches/*/npm/x 2>/dev/null | wc -l");
        assert_eq!(output(&user, &["--cwd", "../outside"], &elsewhere), "0\n0\n");
    });
}

#[test]
fn a_link_that_a_command_leaves_in_a_cache_leads_no_write_outside() {
    with_each_backend(|user| {
        user.file("../.gradle/gradle.properties", "a=1\n");
        let kept = user.file("../outside/gradle.properties", "kept");
        assert_eq!(
            output(&user, &[], "cd $GRADLE_USER_HOME/..; cat gradle/*; rm -r gradle; ln -s ~/outside gradle"),
            "a=1\n"
        );
        output(&user, &[], "true");
        assert_eq!(fs::read_to_string(kept).unwrap(), "kept");
    });
}

#[test]
fn cargo_gets_a_home_that_it_can_write_once_a_host_is_open() {
    with_each_backend(|user| {
        user.file("../.cargo/config.toml", "[net]\nretry = 7\n");
        user.file("../.cargo/registry/cache/a/b.crate", "downloaded\n");
        user.file("Cargo.toml", "");
        assert_eq!(output(&user, &[], "echo ${CARGO_HOME-stays}"), "stays\n");
        let command = "cd $CARGO_HOME && touch registry/cache/a/new && cat config.toml registry/cache/a/b.crate";
        assert_eq!(output(&user, &["--allow-host", "localhost:9"], command), "[net]\nretry = 7\ndownloaded\n");
    });
}
