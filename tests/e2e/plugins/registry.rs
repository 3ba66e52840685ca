//! Pushing and pulling plugins, with the CNCF Distribution registry on loopback.

use super::*;

/// The bcrypt hash of `open-sesame`.
const LOGINS: &str = "me:$2b$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G\n";

fn serve(user: &User, settings: &str) -> (Daemon, String) {
    let (port, store) = (free_port(), user.outside.join("store"));
    let config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: {store:?}}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n{settings}"
    );
    let config = user.file(user.outside.join("registry.yml"), config);
    (Daemon::start(Command::new("docker-registry").arg("serve").arg(config), port), format!("127.0.0.1:{port}"))
}

#[test]
fn push_add_run_update_and_remove() {
    let user = User::new();
    let (_registry, host) = serve(&user, "");
    let reference = format!("{host}/acme/hello:1");
    let publish = |version: u32, settings| {
        user.build_c("hello", settings, &format!(r#"DSH_TOOL(version, "") {{ return dsh_text("{version}"); }}"#));
        user.plugin(&["push", "hello", &reference]).ok().out.trim().trim_start_matches("Pushed ").to_string()
    };
    let running = || user.result_of(&[], "version", json!({}));
    let first = publish(1, "");
    user.plugin(&["add", &reference, "--yes"]).ok();
    assert_eq!(running(), "1");
    assert_has(&fs::read_to_string(user.profile_file("cordis.patch.yml")).unwrap(), &["optional: true"]);
    assert_eq!(user.plugin(&["update"]).ok().out, "hello is up to date\n");

    let digest = first.split_once("@sha256:").unwrap().1;
    let blobs = user.outside.join("store/docker/registry/v2/blobs/sha256");
    let manifest = fs::read_to_string(blobs.join(&digest[..2]).join(digest).join("data")).unwrap();
    assert_has(&manifest, &["\"application/vnd.wasm.config.v0+json\"", "\"application/wasm\""]);

    publish(2, "");
    fs::remove_dir_all(user.profile_file("plugins")).unwrap();
    user.plugin(&["sync"]).ok();
    assert_eq!(running(), "1");
    user.plugin(&["update", "hello"]).ok();
    assert_eq!(running(), "2");

    publish(3, "grants: {env: [HOME]}");
    user.assert_refused(&["update", "hello", "--yes"], &["NEW read the variable \"HOME\"", "--grant env=HOME"]);
    user.plugin(&["update", "hello", "--yes", "--grant", "env=HOME"]).ok();
    assert_eq!(running(), "3");

    user.plugin(&["update", "hello", &first]).ok();
    assert_eq!(running(), "1");
    assert_lacks(&fs::read_to_string(user.profile_file("cordis.patch.yml")).unwrap(), "HOME");
    user.plugin(&["remove", "hello"]).ok();
    assert_has(&running(), &["Error: "]);

    user.assert_refused(&["add", &format!("{host}/acme/hello:9"), "--yes"], &["404"]);
    let layer =
        serde_json::from_str::<Value>(&manifest).unwrap()["layers"][0]["digest"].as_str().unwrap()[7..].to_string();
    fs::write(blobs.join(&layer[..2]).join(&layer).join("data"), greeter_with(json!({}))).unwrap();
    user.assert_refused(&["add", &first, "--yes"], &["it was changed or damaged"]);
}

#[test]
fn a_bundle_travels_through_a_registry_that_wants_a_login() {
    let mut user = User::new();
    let logins = user.file(user.outside.join("logins"), LOGINS);
    let (_registry, host) = serve(&user, &format!("auth: {{htpasswd: {{realm: test, path: {logins:?}}}}}"));
    let (reference, name) = (format!("{host}/kit"), format!("REGISTRY_SECRET_{}", host.replace(['.', ':'], "_")));
    bundles::write_bundle(&user, bundles::PLAIN);
    user.assert_refused(&["push", "kit", &reference], &[&format!("dsh auth {name}")]);
    user.set(&name, "me:open-sesame").plugin(&["push", "kit", &reference]).ok();
    user.plugin(&["add", &reference, "--yes", "--grant", "env=LANG"]).ok();
    assert_eq!(user.result_of(&[], "read_variable", json!({"name": "LANG"})), "C.UTF-8");
}

#[test]
fn a_token_is_fetched_where_the_challenge_says() {
    let user = User::new();
    let tokens = Model::answering(|_, _| Reply::raw(r#"{"token": "t0"}"#));
    let challenge = format!(r#"Bearer realm="{}/token",service="r",scope="repository:a:pull""#, tokens.url);
    let registry = Model::answering(move |_, request| match request.header("authorization") {
        Some("Bearer t0") => Reply::raw(r#"{"layers": [{"mediaType": "application/vnd.oci.image.layer.v1.tar"}]}"#),
        _ => failure(401, "who?").header("www-authenticate", &challenge),
    });
    user.assert_refused(
        &["add", &(registry.url.replace("http://", "oci://") + "/a"), "--yes"],
        &["so it is no plugin"],
    );
    assert_eq!(tokens.last().target, "/token?service=r&scope=repository%3Aa%3Apull");
}

#[test]
fn a_push_asks_for_both_rights_whatever_the_challenge_names() {
    let user = User::new();
    let tokens = Model::answering(|_, _| Reply::raw(r#"{"token": "t0"}"#));
    let challenge = format!(r#"Bearer realm="{}/token",service="r",scope="repository:a:pull""#, tokens.url);
    let registry = Model::answering(move |_, request| match request.header("authorization") {
        Some("Bearer t0") => failure(507, "full"),
        _ => failure(401, "who?").header("www-authenticate", &challenge),
    });
    user.file("a.wasm", greeter_with(json!({})));
    user.assert_refused(&["push", "a.wasm", &(registry.url.replace("http://", "oci://") + "/a:1")], &["507"]);
    let asked = Vec::from_iter(tokens.requests().into_iter().map(|request| request.target));
    assert_eq!(asked, ["/token?service=r&scope=repository%3Aa%3Apull%2Cpush"]);
}
