use dsh_config::{Plugin, Profile, ServiceValues};
use serde_json::json;

use crate::{BUILTINS, Scratch, assert_fails, ids};

#[test]
fn a_built_in_profile_needs_no_folder_and_writes_nothing() {
    let scratch = Scratch::new();
    let env = scratch.env();
    let composition = Profile::load(&BUILTINS, &env, "headless", &[]).unwrap().compose(&env).unwrap();
    assert_eq!(ids(&composition), ["model", "tool-bash", "startup"]);
    assert_eq!(composition.rows[2].plugin, Plugin::Bundled("headless/startup".into()));
    let files = [
        "profiles/headless/package.json",
        "profiles/headless/cordis.patch.yml",
        "cordis.patch.yml",
        "profiles/headless/disabled.yml",
    ];
    assert_eq!(composition.files, files.map(|file| env.home().join(file)));
    assert!(!env.home().exists());
}

#[test]
fn later_layers_replace_a_field_whole() {
    let scratch = Scratch::new();
    let env = scratch.env();
    for file in ["home/profiles/headless/cordis.patch.yml", "home/cordis.patch.yml", "work/a.yml", "work/b.yml"] {
        let path = scratch.write(file, format!("- id: model\n  config:\n    model: {file}"));
        let patches = [scratch.path("work/a.yml"), scratch.path("work/b.yml")];
        let patches: Vec<_> = patches.into_iter().filter(|patch| patch.exists()).collect();
        let row = &Profile::load(&BUILTINS, &env, "headless", &patches).unwrap().compose(&env).unwrap().rows[0];
        assert_eq!(row.evaluate(&env, &ServiceValues::new(), None).unwrap().config, json!({"model": file}));
        assert_eq!(row.positions.config.to_string(), format!("{}:2", path.display()));
        assert_eq!(row.positions.row.to_string(), "base:3");
    }
    assert!(Profile::load_default(&BUILTINS, &env, "headless").unwrap().dump().contains("model: base"));
}

#[test]
fn takes_a_layer_from_memory() {
    let scratch = Scratch::new();
    let mut profile = scratch.load("").unwrap();
    profile.patch(&scratch.env(), "flags", r#"[{"id":"model","disabled":true}]"#).unwrap();
    assert!(profile.compose(&scratch.env()).unwrap().rows[0].disabled);
}

#[test]
fn finds_bundles_in_a_profile_folder() {
    let scratch = Scratch::new();
    let load = |name| Profile::load(&BUILTINS, &scratch.env(), name, &[]);
    scratch.write("home/profiles/mine/package.json", r#"{"dsh": {"profile": {"bundles": ["app", "@me/x"]}}}"#);
    assert_fails(load("mine"), "\"@me/x\" is neither built in nor in node_modules");
    scratch.write("home/profiles/mine/node_modules/@me/x/package.json", "{}");
    assert_fails(load("mine"), "dsh.bundle.patch");
    scratch.write("home/profiles/mine/node_modules/@me/x/package.json", r#"{"dsh": {"bundle": {"patch": "./b.yml"}}}"#);
    let patch = scratch.write("home/profiles/mine/node_modules/@me/x/b.yml", "- insert: [{name: ./x.wasm}]");
    let composition = load("mine").unwrap().compose(&scratch.env()).unwrap();
    assert_eq!(ids(&composition), ["startup", "x#1"]);
    assert_eq!(composition.rows[1].plugin, Plugin::File(patch.with_file_name("x.wasm")));

    assert_fails(load("mien"), "did you mean \"mine\"?");
    for name in ["", "..", "node_modules", "a/b", "a\\b"] {
        assert_fails(load(name), "can't be a profile's name");
    }
}

#[test]
fn reads_patches_as_people_save_them() {
    let scratch = Scratch::new();
    let clean = "- id: model\n  config: {model: 中}\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = scratch.compose(clean).unwrap().rows;
    for saved in [format!("\u{feff}# note\r\n{}", clean.trim_end().replace('\n', "\r\n")).into_bytes(), utf16] {
        assert_eq!(scratch.compose(saved).unwrap().rows, expected);
    }
    for empty in ["", "\u{feff}", "# nothing yet", "[]", "- insert:\n"] {
        assert_eq!(scratch.compose(empty).unwrap().rows.len(), 3);
    }
    assert_fails(scratch.load(b"# caf\xe9"), "save it as UTF-8");
    assert_fails(scratch.load("#".repeat(2 << 20)), "limit of 1 MiB");
    assert_fails(Profile::load(&BUILTINS, &scratch.env(), "headless", &["none.yml".into()]), "none.yml: no such");
}

#[test]
fn refuses_mistakes_with_a_remedy() {
    let scratch = Scratch::new();
    for (patch, expected) in [
        ("- id: tool-bsah\n  disabled: true", "p.yml:1: row \"tool-bsah\": not found; did you mean \"tool-bash\"?"),
        ("- id: model\n  disable: true", "p.yml:2: row \"model\": unknown key \"disable\"; did you mean \"disabled\"?"),
        ("- insrt: []", "did you mean \"insert\"?"),
        ("- insert: [{id: a, name: a, grant: {}}]", "row \"a\": unknown key \"grant\"; did you mean \"grants\"?"),
        ("id: model", "must be a list"),
        ("- model", "a patch must be a map"),
        ("- name: a", "has no id"),
        ("- insert: [{insert: []}]", "belongs in a patch"),
        ("- insert: [{id: a}]", "has no name"),
        ("- insert: [{id: ../a, name: a}]", "can't be an id"),
        ("- insert: [{id: tool-bash, name: a}]", "duplicate id \"tool-bash\", first used at base:10"),
        ("- insert: [{id: a, name: ./a.py}]", "row \"a\": ./a.py is neither a .wasm file"),
        ("- insert: [{name: ./folder}]", "is neither a .wasm file"),
        ("- {id: model, group: true}", "whether a row is a group"),
        ("- {id: tools, grants: {}}", "set it on each row"),
        ("- {id: model, disabled: 'false'}", "disabled must be true, false or"),
        ("- {id: model, disabled: !!js process.exit()}", "p.yml:1: row \"model\": !!js: `process.exit`"),
        ("- {id: model, disabled: !!js ctx.a.b}", "no service has started"),
        ("- {id: model, restart: always}", "restart must be"),
        ("- {id: model, limits: {memoryMb: !!js 1}}", "!!js is allowed only in"),
        (&format!("- insert: [{}]", "{name: a},".repeat(3000)), "more rows than the limit"),
    ] {
        assert_fails(scratch.compose(patch), expected);
    }
}

#[test]
fn warns_of_patches_that_do_nothing() {
    let scratch = Scratch::new();
    let untouched = scratch.compose("").unwrap().rows;
    for (home_patch, patch, expected) in [
        (
            "- {id: elsewhere, disabled: true}",
            "",
            "cordis.patch.yml] line 1: patch skipped: entry \"elsewhere\" not found",
        ),
        ("- {disabled: true}", "", "has no id"),
        ("", "- {id: hmr, disabled: true}", "leaves it out"),
        ("", "- {id: model, name: other, disabled: true}", "name mismatch"),
        ("", "- {id: model, insert: [{name: a}]}", "is not a group"),
        ("", "- {id: tools, insert: [], disabled: true}", "\"disabled\" is ignored"),
        ("", "- insert: [{name: ./a.py, optional: true}, {name: ./b.py, disabled: true}]", "neither a .wasm"),
    ] {
        scratch.write("home/cordis.patch.yml", home_patch);
        let composition = scratch.compose(patch).unwrap();
        assert!(matches!(&composition.warnings[..], [one] if one.contains(expected)), "{:?}", composition.warnings);
        assert_eq!(composition.rows, untouched);
    }
}

#[test]
fn patches_reach_into_groups() {
    let scratch = Scratch::new();
    let added = scratch.compose("- {id: tools, insert: [{id: a, name: a}]}\n- {id: a, disabled: true}").unwrap();
    assert_eq!(ids(&added), ["model", "tool-bash", "a", "startup"]);
    assert!(added.rows[2].disabled);
    let replaced =
        scratch.compose("- {id: tools, config: [{name: a}]}\n- insert: [{id: tool-bash, name: a}, {name: a}]");
    assert_eq!(ids(&replaced.unwrap()), ["model", "a#1", "startup", "tool-bash", "a#2"]);
}

#[test]
fn includes_have_their_own_ids_and_folder() {
    let scratch = Scratch::new();
    let file = scratch.write("work/sub/rows.yml", "- {id: model, name: ./m.wasm}");
    let include =
        |config: &str| scratch.compose(format!("- insert: [{{id: in, name: 'cordis:include', config: {config}}}]"));
    let composition = include("{path: sub/rows.yml, patches: [{id: model, optional: true}]}").unwrap();
    let row = &composition.rows[3];
    assert_eq!((&*row.id, row.optional, &row.plugin), ("in:model", true, &Plugin::File(file.with_file_name("m.wasm"))));
    assert!(composition.files.contains(&file));
    assert_eq!(include("{path: none.yml, initial: [{name: a}]}").unwrap().rows[3].id, "in:a#1");
    assert_fails(include("{path: none.yml}"), "no such file to include");

    let including = |file: &str| format!("- {{name: 'cordis:include', config: {{path: {file}}}}}\n");
    scratch.write("work/loop.yml", including("sub/../loop.yml"));
    assert_fails(include("{path: loop.yml}"), "includes itself");
    scratch.write("work/wide.yml", including("sub/rows.yml").repeat(100));
    assert_fails(include("{path: wide.yml}"), "more includes than the limit");
    for n in 0..10 {
        scratch.write(&format!("work/{n}.yml"), including(&format!("{}.yml", n + 1)));
    }
    assert_fails(include("{path: 0.yml}"), "nest deeper than the limit");
}

#[test]
fn dumps_layers_and_leaves_expressions_alone() {
    let scratch = Scratch::new();
    let dump = scratch.load("- {id: tool-bash, disabled: !!js process.env.A ?? 'b'}").unwrap().dump();
    let expected = "\
# == base
- id: model
  name: '@deepseek-ai/dsh-model'
  config:
    provider: p
    model: base
# == base, patched by PATCH
- id: tools
  name: cordis:group
  group: true
  config:
    - id: tool-bash
      name: '@deepseek-ai/dsh-tool-bash'
      disabled: !!js process.env.A ?? 'b'
# == app
- id: startup
  name: '@deepseek-ai/dsh-headless/startup'
";
    assert_eq!(dump, expected.replace("PATCH", scratch.path("work/p.yml").to_str().unwrap()));
}

#[test]
fn a_dump_loads_from_any_folder() {
    let scratch = Scratch::new();
    scratch.write("work/rows.yml", "- {id: a, name: a}");
    let patch = "
- id: tools
  insert:
    - {name: ./w.wasm, grants: {fs: [{path: !!js process.cwd()}]}, limits: {memoryMb: 1}}
    - {name: 'cordis:include', config: {path: rows.yml, patches: [{insert: [{name: ./v.wasm}]}]}}";
    let profile = scratch.load(patch).unwrap();
    let env = scratch.env();
    let nested = profile.dump().replace('\n', "\n  ");
    scratch.write("home/profiles/copy/package.json", "{}");
    scratch.write("home/profiles/copy/cordis.patch.yml", format!("- insert:\n  {nested}"));
    let copy = Profile::load(&BUILTINS, &env, "copy", &[]).unwrap();
    assert_eq!(copy.compose(&env).unwrap().rows, profile.compose(&env).unwrap().rows);
}
