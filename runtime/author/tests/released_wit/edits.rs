//! Tests the comparison itself, with edits to a copy of the first release.

use crate::RELEASES;
use crate::compare::violations;
use crate::items::Wit;
use std::fs;
use std::path::Path;

const GATE: &str = "`@since(version = 1.1.0)`";
const PARSE: &str = "parse: func(text: string, name: string) -> result<json, error>;";

/// Compares the release with a copy that has this version and in which `file` has `new` in place of `old`.
fn compare_edited(version: &str, file: &str, old: &str, new: &str) -> Vec<String> {
    let (release, copy) = (Path::new(RELEASES).join("1.0.0"), tempfile::tempdir().unwrap());
    fs::create_dir(copy.path().join("deps")).unwrap();
    let packages = release.join("deps").read_dir().unwrap().map(|it| Path::new("deps").join(it.unwrap().file_name()));
    for name in packages.chain(["plugin.wit".into()]) {
        let mut text = fs::read_to_string(release.join(&name)).unwrap().replace("@1.0.0", &format!("@{version}"));
        if name.ends_with(file) {
            assert!(text.contains(old), "{file} has no {old:?}");
            text = text.replacen(old, new, 1);
        }
        fs::write(copy.path().join(name), text).unwrap();
    }
    violations(&Wit::read(&release), &Wit::read(copy.path()))
}

#[track_caller]
fn assert_one_violation(found: &[String], parts: &[&str]) {
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "expected {parts:?}: {found:#?}");
}

#[track_caller]
fn assert_refused(file: &str, old: &str, new: &str, parts: &[&str]) {
    assert_one_violation(&compare_edited("1.1.0", file, old, new), parts);
}

#[track_caller]
fn assert_allowed(file: &str, old: &str, new: &str) {
    assert_eq!(compare_edited("1.1.0", file, old, new), [""; 0]);
}

#[test]
fn marked_additions_are_allowed() {
    let since = "@since(version = 1.1.0)";
    assert_allowed(
        "host.wit",
        PARSE,
        &format!("{PARSE} {since} record style {{ width: u32 }} {since} show: func(it: style);"),
    );
    assert_allowed("host.wit", PARSE, &format!("{PARSE} use dsh:kernel/types@1.1.0.{{blob}};"));
    assert_allowed(
        "host.wit",
        "interface yaml {",
        &format!("{since} interface toml {{ parse: func(); }} interface yaml {{"),
    );
    assert_allowed("kernel.wit", "size: func() -> u64;", &format!("size: func() -> u64; {since} hash: func() -> u64;"));
    assert_allowed("plugin.wit", "world plugin {", &format!("world plugin {{ {since} import dsh:host/yaml@1.1.0;"));
}

#[test]
fn comments_and_aliases_do_not_count() {
    assert_allowed("host.wit", PARSE, "/// Reworded.\nparse: func(text: json, name: string) -> result<string, error>;");
}

#[test]
fn a_record_keeps_its_fields() {
    let added = ["`dsh:kernel/types.confinement`", "its `extra` field", "network: bool, proxy: bool"];
    assert_refused("kernel.wit", "network: bool,", "network: bool, proxy: bool,", &added);
    let fields = "code: string, message: string";
    for edited in
        ["code: string, message: string, hint: string", "message: string, code: string", "code: u32, message: string"]
    {
        assert_refused("kernel.wit", fields, edited, &["`dsh:kernel/types.error`", "add a new type", GATE]);
    }
}

#[test]
fn a_variant_or_an_enum_keeps_its_cases() {
    let content = ["`dsh:llm/types.content`", "its `other` case"];
    assert_refused("llm.wit", "variant content {", "variant content { audio(string),", &content);
    let component = ["`dsh:kernel/children.component`", "add a new type"];
    assert_refused("kernel.wit", "binary(blob)", "binary(blob), url(string)", &component);
    assert_refused(
        "kernel.wit",
        "debug, trace",
        "debug, trace, fatal",
        &["`dsh:kernel/basics.level`", "add a new type"],
    );
}

#[test]
fn a_function_keeps_its_signature() {
    for (old, new) in [
        ("name: string", "name: option<string>"),
        ("name: string", "name: string, strict: bool"),
        ("name: string", "label: string"),
        ("result<json, error>", "result<list<json>, error>"),
        ("func", "async func"),
    ] {
        let parts = ["`dsh:host/yaml.parse` has changed", "add a function with another name", GATE];
        assert_refused("host.wit", PARSE, &PARSE.replace(old, new), &parts);
    }
    let gone = ["`dsh:kernel/wait.gone` has changed"];
    assert_refused("kernel.wit", "handle: borrow<callback>", "handle: callback", &gone);
}

#[test]
fn nothing_is_removed() {
    assert_refused("host.wit", PARSE, "", &["`dsh:host/yaml.parse`", "is gone", GATE]);
    assert_refused("host.wit", PARSE, &format!("@unstable(feature = yaml) {PARSE}"), &["is gone"]);
    assert_refused("kernel.wit", "size: func() -> u64;", "", &["blob.size`", "is gone"]);
    let renamed = "@since(version = 1.1.0) interface documents {";
    assert_refused("host.wit", "interface yaml {", renamed, &["`dsh:host/yaml`", "is gone"]);
}

#[test]
fn an_addition_needs_a_version_after_the_release() {
    for (added, name) in [
        ("show: func();", "`dsh:host/yaml.show`"),
        ("@since(version = 1.0.0) show: func();", "`dsh:host/yaml.show`"),
        ("resource editor { save: func(); }", "`dsh:host/yaml.editor`"),
    ] {
        assert_refused("host.wit", PARSE, &format!("{PARSE} {added}"), &[name, "Mark it", GATE]);
    }
    let interface = "interface toml { parse: func(); } interface yaml {";
    assert_refused("host.wit", "interface yaml {", interface, &["`dsh:host/toml`", GATE]);
    let unraised = compare_edited("1.0.0", "host.wit", PARSE, &format!("{PARSE} show: func();"));
    assert_one_violation(&unraised, &[GATE, "raising the version of every package to 1.1.0"]);
}

#[test]
fn a_released_item_is_not_marked_as_new() {
    let marked = format!("@since(version = 1.1.0) {PARSE}");
    assert_refused("host.wit", PARSE, &marked, &["`dsh:host/yaml.parse` was released in 1.0.0"]);
}

#[test]
fn an_addition_asks_nothing_more_of_old_plugins() {
    let export = "world plugin { @since(version = 1.1.0) export dsh:kernel/cleanup@1.1.0;";
    assert_refused("plugin.wit", "world plugin {", export, &["export dsh:kernel/cleanup", "lack it"]);
    let function = "interface types { @since(version = 1.1.0) count: func();";
    assert_refused("tools.wit", "interface types {", function, &["`dsh:tools/types.count`", "a new interface"]);
}

#[test]
fn packages_share_one_compatible_version() {
    assert_refused("lsp.wit", "dsh:lsp@1.1.0;", "dsh:lsp@1.2.0;", &["`dsh:lsp` must have the version 1.1.0"]);
    assert_one_violation(&compare_edited("2.0.0", "host.wit", PARSE, PARSE), &["can't link with 2.0.0"]);
}
