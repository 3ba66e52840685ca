//! Creating, building and testing a plugin project.

use super::*;

fn a_new_project_builds_and_installs(language: &str) {
    let user = User::new();
    user.plugin(&["new", "hello", "--lang", language]).ok();
    let component = String::from_utf8_lossy(&fs::read(user.build("hello")).unwrap()).into_owned();
    for private in [user.root.display().to_string(), std::env::var("HOME").unwrap() + "/.cargo"] {
        assert!(language != "rust" || !component.contains(&private), "it names {private}");
    }
    assert_eq!(user.plugin(&["test", "hello"]).ok().out, "ok      hello {\"name\":\"Ada\"}\n1 passed, 0 failed\n");
    assert!(user.session_logs().is_empty());
    assert_has(
        &user.plugin(&["add", "hello/plugin.wasm", "--yes"]).ok().err,
        &["Greets people.", "asks for no grants"],
    );
    assert_eq!(user.result_of(&[], "hello", json!({"name": "Zoë \"世\""})), "Hello, Zoë \"世\"!");
    // A start that used randomness is trusted once a second one has agreed with it.
    let [_, unused] = [(); 2].map(|()| user.task(&["-v"], [say("ok")]).ok());
    assert_has(&unused.err, &["hello: Active"]);
    assert_lacks(&unused.err, "hello: Instantiating");
}

macro_rules! each_language {
    ($test:ident) => {
        each_language!($test: rust, python, js, c);
    };
    ($test:ident: $($language:ident),+) => {$(
        #[test]
        fn $language() {
            $test(stringify!($language));
        }
    )+};
}
pub(super) use each_language;

each_language!(a_new_project_builds_and_installs);

#[test]
fn a_bad_name_or_a_taken_folder_makes_nothing() {
    let user = User::new();
    user.file("taken/mine", "");
    for (name, cause) in
        [("Hello World", "can't be a plugin's name"), ("..", "can't be a plugin's name"), ("taken", "exists already")]
    {
        assert_has(&user.plugin(&["new", name, "--lang", "c"]).exits(1).err, &[cause]);
    }
    assert_has(&user.plugin(&["new", "a", "--lang", "go"]).exits(2).err, &["rust, python, js or c"]);
    assert_eq!(fs::read_dir(&user.ws).unwrap().count(), 1);
}

#[test]
fn mistakes_in_a_project_are_named_and_keep_the_last_build() {
    let user = User::new();
    user.plugin(&["new", "p", "--lang", "c"]).ok();
    user.file("p/plugin.yml", "\u{feff}name: p\r\nlanguage: C\r\n");
    let good = fs::read(user.build("p")).unwrap();
    for (tests, expected) in [
        ("- {tool: hello, arguments: {name: A}, expect: Hi}", "expected \"Hi\", got \"Hello, A!\""),
        ("- {tool: hello, contains: A}", "name"),
        ("- {tool: hello}", "checks nothing"),
        ("", "write a list of tests"),
    ] {
        user.file("p/tests.yml", tests);
        let run = user.plugin(&["test", "p"]).exits(1);
        assert_has(&(run.out + &run.err), &[expected]);
    }
    assert_eq!(user.plugin(&["call", "p", "hello", r#"{"name": "B"}"#]).ok().out, "Hello, B!\n");
    assert_has(&user.plugin(&["call", "p/plugin.wasm", "helo"]).exits(1).err, &["hello"]);
    assert_has(&user.plugin(&["call", "bash", r#"{"command": "echo hi"}"#]).ok().out, &["hi"]);
    for (file, text, expected) in [
        ("p/plugin.c", "int broken(", "plugin.c:1"),
        ("p/wit/a.wit", "package a:b; interface {", "a.wit:1"),
        ("p/plugin.yml", "name: p\nlanguage: c\ngrant: {}", "unknown field `grant`"),
    ] {
        user.file(file, text);
        assert_has(&user.try_build("p").unwrap_err(), &[expected]);
    }
    assert!(fs::read(user.ws.join("p/plugin.wasm")).unwrap() == good);
}

#[test]
fn a_toolchain_that_cannot_be_installed_says_what_to_install() {
    let mut user = User::new();
    user.plugin(&["new", "p", "--lang", "python"]).ok();
    let empty = user.outside.display().to_string();
    user.set("PATH", &empty).set("XDG_CACHE_HOME", empty);
    assert_has(&user.plugin(&["build", "p"]).exits(1).err, &["can't get componentize-py", "Python 3.9"]);
}

#[test]
fn dev_follows_each_save() {
    let user = User::new();
    user.plugin(&["new", "p", "--lang", "c"]).ok();
    let source = fs::read_to_string(user.build("p").with_extension("c")).unwrap();
    let user = user.with_toolchains();
    let dev = user.start(Model::new([]), &["plugin", "dev", "p"]);
    wait_for("the first tests", || dev.out.so_far().contains("1 passed"));
    user.file("p/plugin.c", "broken");
    wait_for("the failed build", || dev.err.so_far().contains("Waiting for a change"));
    user.file("p/plugin.c", source.replace("Hello,", "Hi,"));
    wait_for("the new answer", || dev.out.so_far().contains("got \"Hi, Ada!\""));
    user.file("p/plugin.yml", "name: p\nlanguage: c\ngrants: {env: [HOME]}");
    wait_for("the refusal to widen", || dev.err.so_far().contains("start `dsh plugin dev` again"));
}

#[test]
fn the_reference_is_current() {
    let (path, page) = (format!("{ROOT}/docs/plugins/reference.md"), dsh_author::reference().unwrap());
    assert_generated(&path, &page, "reference");
    let glossary =
        dsh_config::parse_yaml(&fs::read_to_string(format!("{ROOT}/profiles/grants.yml")).unwrap(), "").unwrap();
    for name in ["call", "listen"].iter().flat_map(|grant| glossary[grant].as_object().unwrap().keys()) {
        assert_has(&page, &[&format!("### `{name}` (")]);
    }
}

#[test]
fn a_build_script_is_confined_and_a_link_among_the_generated_files_is_refused() {
    let user = User::new();
    user.plugin(&["new", "p", "--lang", "rust"]).ok();
    let (planted, key) = (user.outside.join("planted"), user.file("../outside/key", "private"));
    let script = format!("fn main() {{ std::fs::write({planted:?}, \"\").expect(\"the script could not write\") }}");
    user.file("p/build.rs", script);
    assert_has(&user.try_build("p").unwrap_err(), &["the script could not write"]);
    assert!(!planted.exists());

    fs::remove_file(user.ws.join("p/.dsh/lock")).unwrap();
    std::os::unix::fs::symlink(&key, user.ws.join("p/.dsh/lock")).unwrap();
    assert_has(&user.try_build("p").unwrap_err(), &[".dsh/lock is a link"]);
    assert_eq!(fs::read_to_string(key).unwrap(), "private");
}
