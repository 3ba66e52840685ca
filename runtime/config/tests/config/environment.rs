use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use dsh_config::{CredentialSource, Credentials, Environment};

use crate::{Scratch, assert_fails};

fn write_credentials(scratch: &Scratch, text: &str, mode: u32) {
    fs::set_permissions(scratch.write("home/.credentials.yaml", text), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn resolves_the_home() {
    for (written, expected) in
        [(" ", "/no/user/.dsh"), ("~", "/no/user"), ("~/h", "/no/user/h"), ("~h", "/no/work/~h"), ("../h", "/no/h")]
    {
        let env = Environment::load([("HOME", "/no/user"), ("DSH_HOME", written)], "/no/work", "dsh").unwrap();
        assert_eq!(env.home(), Path::new(expected));
    }
    assert_fails(Environment::load([("A", "b")], "/no/work", "dsh"), "DSH_HOME");
}

#[test]
fn layers_variables_and_keeps_the_workspace_out_of_the_trusted_view() {
    let scratch = Scratch::new();
    scratch.write("home/.env", "A=home\nB=home\nC=home");
    scratch.write("work/.env", b"\xef\xbb\xbfB=work\r\n# caf\xe9\r\nA=work\r\nD=work");
    let env = scratch.env_with(&[("A", "process")]).unwrap();
    let names = ["A", "B", "C", "D"];
    assert_eq!(names.map(|name| env.all().get(name)), ["process", "work", "home", "work"].map(Some));
    assert_eq!(names.map(|name| env.trusted().get(name)), [Some("process"), Some("home"), Some("home"), None]);
    assert_eq!(env.all().iter().count(), 5);
}

#[test]
fn a_home_that_is_the_workspace_is_not_trusted() {
    let scratch = Scratch::new();
    scratch.write("work/.env", "A=work");
    let env = scratch.env_with(&[("DSH_HOME", ".")]).unwrap();
    assert_eq!((env.all().get("A"), env.trusted().get("A")), (Some("work"), None));
}

#[test]
fn names_that_steer_the_launch_are_ignored_in_the_workspace_and_refused_in_the_home() {
    for (name, is_named) in
        [("dsh_permission_mode", true), ("DEEPSEEK_BASE_URL", true), ("https_proxy", false), ("PYTHONPATH", false)]
    {
        let scratch = Scratch::new();
        scratch.write("work/.env", format!("export {name}=x\nnot a setting\nA=kept"));
        let env = scratch.env();
        assert_eq!((env.all().get(name), env.all().get("A")), (None, Some("kept")));
        assert_eq!(env.warnings().concat().contains(name), is_named, "{name}");
        scratch.write("home/.env", format!("export {name}=x"));
        assert_fails(scratch.env_with(&[]), &format!("home/.env: a .env file may not set {name}"));
    }
}

#[test]
fn an_unreadable_dotenv_only_warns() {
    let scratch = Scratch::new();
    scratch.write("work/.env/pyvenv.cfg", "");
    scratch.write("home/.env", "#".repeat(2 << 20));
    let env = scratch.env();
    assert!(matches!(env.warnings(), [home] if home.contains("1 MiB")));
}

#[test]
fn looks_credentials_up_in_order() {
    let scratch = Scratch::new();
    scratch.write("work/.env", "A=s3cret-4\nB=s3cret-4\nC=s3cret-4\nD=s3cret-4");
    scratch.write("home/.env", "A=s3cret-3\nB=s3cret-3\nC=s3cret-3");
    let records = "records:\r\n  llm/a: {kind: api-key, key: k, env: {E: v}}\r\n  llm/b: {kind: grant, payload: [1]}";
    write_credentials(
        &scratch,
        &format!("\u{feff}version: 1\r\nrefs: {{A: s3cret-2, B: s3cret-2}}\r\n{records}"),
        0o600,
    );
    let env = scratch.env_with(&[("A", "s3cret-1"), ("B", "")]).unwrap();
    let credentials = Credentials::load(&env).unwrap();
    for (name, value, source) in [
        ("A", "s3cret-1", CredentialSource::Process),
        ("B", "s3cret-2", CredentialSource::CredentialsFile),
        ("C", "s3cret-3", CredentialSource::HomeDotenv),
        ("D", "s3cret-4", CredentialSource::WorkspaceDotenv),
    ] {
        assert_eq!(credentials.get(name).map(|found| (found.expose(), found.source())), Some((value, source)));
    }
    assert_eq!(env.all().get("B"), Some(""), "the file must not enter the environment");
    assert!(!format!("{credentials:?}{env:?}").contains("s3cret"));
}

#[test]
fn reads_a_flat_credentials_file_and_leaves_it_as_it_is() {
    let (scratch, text) = (Scratch::new(), "# mine\nA: one\nB: 'two'\n");
    write_credentials(&scratch, text, 0o600);
    let credentials = Credentials::load(&scratch.env()).unwrap();
    assert_eq!(["A", "B"].map(|name| credentials.get(name).unwrap().expose()), ["one", "two"]);
    assert_eq!(credentials.stored_names(), ["A", "B"]);
    assert_eq!(fs::read_to_string(scratch.path("home/.credentials.yaml")).unwrap(), text);
}

#[test]
fn an_empty_credentials_file_holds_nothing() {
    let scratch = Scratch::new();
    for text in ["", "# none yet", "{}", "version: 1\nrefs:\n"] {
        write_credentials(&scratch, text, 0o600);
        assert!(Credentials::load(&scratch.env()).unwrap().get("A").is_none());
    }
}

#[test]
fn refuses_bad_credentials_without_repeating_them() {
    let scratch = Scratch::new();
    for (text, mode, expected) in [
        ("version: 1\nrefs: {A: s3cret}", 0o640, "chmod 600"),
        ("refs: {A: s3cret}", 0o600, "version: 1"),
        ("A: s3cret", 0o644, "chmod 600"),
        ("A: [s3cret]", 0o600, "must be a string"),
        ("s3cret:", 0o600, "is empty"),
        ("s3cret", 0o600, "must be a map"),
        ("version: s3cret", 0o600, "unknown version"),
        ("version: 1\nref: {A: s3cret}", 0o600, ":2: unknown key \"ref\"; did you mean \"refs\"?"),
        ("version: 1\ns3cret:", 0o600, ":2: unknown key"),
        ("version: 1\nrefs: {A: ''}", 0o600, "\"A\" is empty"),
        ("version: 1\nrefs: {A: [s3cret]}", 0o600, "must be a string"),
        ("version: 1\nrefs: {A=s3cret}", 0o600, "NAME: value"),
        ("version: 1\nrefs: {s3cret, s3cret}", 0o600, "duplicate key"),
        ("version: 1\nrefs:\n  A: !s3cret", 0o600, "in quotes"),
        ("version: 1\nrefs:\n  A: \"s3cret", 0o600, "invalid YAML"),
        ("version: 1\nrecords: {a/b: {kind: s3cret}}", 0o600, "kind: api-key"),
        ("version: 1\nrecords: {a/b: {kind: grant}}", 0o600, "no payload"),
    ] {
        write_credentials(&scratch, text, mode);
        let error = Credentials::load(&scratch.env()).unwrap_err();
        assert!(error.to_string().contains(expected) && !format!("{error:?}").contains("s3cret"), "{text}: {error}");
    }
}
