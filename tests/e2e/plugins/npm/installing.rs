//! `dsh plugin add npm:` and the commands that follow it.

use super::*;

/// A user whose npm registry serves what `publish` writes.
fn with_registry() -> (User, Daemon) {
    let (mut user, port) = (User::new(), free_port());
    let mut server = Command::new("python3");
    server.arg(format!("{ROOT}/tests/servers/npm_registry.py")).arg(user.ws.join("registry")).arg(port.to_string());
    user.set("NPM_CONFIG_REGISTRY", format!("http://127.0.0.1:{port}"));
    let registry = Daemon::start(&mut server, port);
    (user, registry)
}

/// Returns the release's folder. A file `patch.yml` makes it a bundle.
fn publish(user: &User, release: &str, mut manifest: Value, files: &[(&str, &str)]) -> PathBuf {
    let (folder, (name, version)) = (user.ws.join("registry").join(release), release.split_once('@').unwrap());
    (manifest["name"], manifest["version"]) = (name.into(), version.into());
    if files.iter().any(|(name, _)| *name == "patch.yml") {
        manifest["dsh"]["bundle"]["patch"] = "./patch.yml".into();
    }
    user.file(folder.join("package.json"), manifest.to_string());
    files.iter().for_each(|(name, text)| _ = user.file(folder.join(name), text));
    folder
}

#[test]
fn a_package_is_pinned_with_its_dependencies_and_can_be_synced_updated_and_removed() {
    let (user, _registry) = with_registry();
    let number = |version: &str| {
        publish(
            &user,
            &format!("number@{version}"),
            json!({}),
            &[("index.js", &format!("exports.number = '{version}'"))],
        );
    };
    ["1.0.0", "2.0.0"].into_iter().for_each(number);
    publish(
        &user,
        "older@1.0.0",
        json!({"dependencies": {"number": "^1"}}),
        &[("index.js", "module.exports = require('number')")],
    );
    let manifest = json!({"dependencies": {"number": "^2", "older": "*"}, "scripts": {"install": "touch ran"}});
    let head = "import { number } from 'number'; import older from 'older'; import 'node:dns'";
    let plugin = tool("numbers", head, "return `${number} ${older.number}`");
    publish(&user, "numbers@1.0.0", manifest.clone(), &[("index.js", &plugin)]);

    let added = user.plugin(&["add", "npm:numbers", "--yes"]).ok();
    assert_has(&added.err, &["number@1.0.0", "number@2.0.0", "its install script", "the module node:dns"]);
    assert_eq!(user.result_of(&[], "numbers", json!({})), "2.0.0 1.0.0");
    assert!(user.profiles().keys().all(|path| !path.ends_with("ran")));

    number("2.1.0");
    user.file(user.profile_file("node_modules/numbers/node_modules/number/index.js"), "changed");
    assert_has(&user.plugin(&["list"]).ok().out, &["npm:numbers", "missing or changed"]);
    assert_eq!(user.plugin(&["sync"]).ok().out, "Restored numbers\n");
    assert_eq!(user.result_of(&[], "numbers", json!({})), "2.0.0 1.0.0");

    let listening = plugin.replace("config) {", "config) { ctx.on('tools/result', () => {});");
    publish(&user, "numbers@1.1.0", manifest, &[("index.js", &listening)]);
    user.assert_refused(&["update", "numbers"], &["NEW see every tool call", "--grant listen=tools/result"]);
    user.plugin(&["update", "numbers", "--yes", "--grant", "listen=tools/result"]).ok();
    assert_eq!(user.result_of(&[], "numbers", json!({})), "2.1.0 1.0.0");
    assert_has(&user.plugin(&["inspect", "numbers"]).ok().out, &["1.1.0", "see every tool call"]);

    user.plugin(&["remove", "numbers"]).ok();
    assert!(!user.profile_file("node_modules/numbers").exists());
    assert!(!user.task(&[], [say("ok")]).ok().last_request().tools().contains(&"numbers".into()));
}

#[test]
fn a_bundles_rows_get_only_what_was_agreed_and_a_change_to_another_row_is_asked_for() {
    let user = User::new();
    let show = tool("show", "", "return `${config.word} ${process.env.LANG}`");
    let rows = "- insert:\n  - {id: shower, name: kit, config: {word: hi}, grants: {env: [LANG]}}\n  \
                - {id: page, name: ./page.js}\n";
    let page = "export const inject = ['webServer']; export function apply() {}";
    let write = |patch: &str| {
        publish(&user, "kit@1.0.0", json!({}), &[("index.js", &show), ("page.js", page), ("patch.yml", patch)])
    };
    let folder = write(rows);
    let add = ["add", folder.to_str().unwrap(), "--yes"];
    user.assert_refused(&add, &["Row shower", "it needs the service webServer", "It asks for: --grant env=LANG\n"]);
    user.plugin(&[&add[..], &["--grant", "env=LANG"]].concat()).ok();
    assert_eq!(user.result_of(&[], "show", json!({})), "hi C.UTF-8");

    // The profile's own patch decides, whatever the bundle's says later.
    let widened = rows.replace("[LANG]", "[LANG, PATH]");
    user.file(user.profile_file("node_modules/kit/patch.yml"), &widened);
    assert_lacks(&user.dsh(&["--profile", "headless", "--dump-config"], []).ok().out, "LANG, PATH");

    for more in [
        "- {id: tool-todo, disabled: true}\n",
        "- insert: [{id: b, name: kit, config: {word: !!js process.env.KEY}}]\n",
    ] {
        write(&format!("{rows}{more}"));
        user.assert_refused(&["update", "kit"], &[more, "--grant patch"]);
    }
    write(&format!("{rows}- insert: [{{id: tool-todo, name: kit}}]\n"));
    user.assert_refused(&["update", "kit", "--yes"], &["has a row tool-todo already"]);
}

#[test]
fn a_package_that_is_damaged_or_cannot_work_installs_nothing() {
    let (user, _registry) = with_registry();
    let (fine, none) = (tool("fine", "", "return ''"), json!({}));
    let refused = |name: &str, manifest: &Value, files: &[(&str, &str)], words: &[&str]| {
        publish(&user, &format!("{name}@1.0.0"), manifest.clone(), files);
        user.assert_refused(&["add", &format!("npm:{name}"), "--yes"], words);
    };
    refused("tampered", &none, &[("index.js", &fine), ("TAMPER", "")], &["integrity"]);
    refused("syntax", &none, &[("index.js", "import './b.js'"), ("b.js", "export {}\nlet = = 1")], &["b.js:2"]);
    refused("unbuilt", &json!({"main": "lib/index.js"}), &[], &["may have to be built"]);
    refused("unlisted", &none, &[("index.js", "import 'left-pad'")], &["Cannot find module 'left-pad'"]);
    refused("unserved", &json!({"dependencies": {"gone": "^1"}}), &[("index.js", &fine)], &["gone@^1", "404"]);
    refused("cloned", &json!({"dependencies": {"a": "github:a/b"}}), &[("index.js", &fine)], &["only from a registry"]);
    refused("climbing", &json!({"dependencies": {"../a": "1"}}), &[("index.js", &fine)], &["no valid name"]);
    refused("served", &none, &[("index.js", "export const inject = ['webServer']")], &["only --profile web"]);
    assert_has(&user.plugin(&["add", "npm:served", "--yes", "--profile", "web"]).exits(1).err, &["call=ui/extensions"]);
    refused("browser", &json!({"dsh": {"client": {}}}), &[("index.js", "export function apply() {}")], &["web app"]);
    publish(&user, "addon@1.0.0", none.clone(), &[("index.js", ""), ("binding.gyp", "{}")]);
    refused("native", &json!({"dependencies": {"addon": "1"}}), &[("index.js", "import 'addon'")], &["native addon"]);
    std::os::unix::fs::symlink("../..", publish(&user, "linked@1.0.0", none.clone(), &[]).join("up")).unwrap();
    refused("linked", &none, &[("index.js", &fine)], &["is a link or leads out"]);
    user.assert_refused(&["add", "npm:addon@2"], &["no version that fits"]);
}
