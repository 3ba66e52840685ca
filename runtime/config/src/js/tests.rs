use proptest::prelude::*;
use serde_json::json;

use super::*;

fn run(source: &str) -> Result<Option<Json>> {
    let variables = [("HOME", "/no/user"), ("SET", "value"), ("EMPTY", ""), ("BLANK", " "), ("LIST", "[1, \"a\"]")];
    let env = Environment::load(variables, "/no/work", "/bin/dsh").unwrap();
    let services = ServiceValues::from([
        (("web".to_owned(), "port".to_owned()), json!(80)),
        (("web".to_owned(), "host".to_owned()), json!(null)),
    ]);
    let config = json!({"providers": {"a": {"baseURL": "u", "apiKeyEnv": "K"}, "b": {"baseURL": "v"}}});
    let scope = Scope { env: &env, variables: env.all(), services: Some(&services), config: Some(&config) };
    Expression::parse(source)?.to_json(scope, Path::new("/my presets"))
}

#[test]
fn evaluates_as_javascript_does() {
    for (source, expected) in [
        ("process.env.SET", json!("value")),
        ("process.env['SET']", json!("value")),
        ("process.env.EMPTY ?? 's'", json!("")),
        ("process.env.EMPTY || 's'", json!("s")),
        ("(process.env.NONE ?? 's') === 's' ? 'a' : 'b'", json!("a")),
        ("process.env.NONE ?? (process.env.SET === undefined ? 'a' : 'b')", json!("b")),
        ("process.env.SET && 800 || 50000", json!(800)),
        ("process.env.NONE && 800 || 50000", json!(50000)),
        ("Number(process.env.NONE ?? 1_000_000)", json!(1_000_000)),
        ("process.env.LIST === undefined ? true : JSON.parse(process.env.LIST)", json!([1, "a"])),
        ("process.platform !== 'win32'", json!(!cfg!(windows))),
        ("process.cwd() + '/s'", json!("/no/work/s")),
        ("process.execPath", json!("/bin/dsh")),
        ("[dshHomePath(), dshHomePath('/a', '../b/')]", json!(["/no/user/.dsh", "/no/user/.dsh/b/"])),
        ("[ctx.web.port ?? 3080, ctx.web.host === undefined]", json!([80, true])),
        (
            "process.getBuiltinModule('node:url').fileURLToPath(new URL('skills/', baseUrl))",
            json!("/my presets/skills/"),
        ),
        (
            "process.env.BLANK?.trim() || \
             process.getBuiltinModule('node:path').join(process.getBuiltinModule('node:os').homedir(), 's')",
            json!("/no/user/s"),
        ),
        (
            "Object.values(config.providers ?? {}).map(p => ({origin: p.baseURL, secret: p.apiKeyEnv && {name: p.apiKeyEnv}}))",
            json!([{"origin": "u", "secret": {"name": "K"}}, {"origin": "v"}]),
        ),
        ("[0, ...[1, null], undefined, config.none?.a.b,]", json!([0, 1, null])),
        ("[0, 1, '', 'a'].filter((x) => !x).length", json!(2)),
        ("[1, 2].map(x => [10].map(y => x + y)[0])", json!([11, 12])),
        ("[1].map(config => config)", json!([1])),
        ("Object.values({b: 1, '2': 2, '1': 3})", json!([3, 2, 1])),
        ("[1 || 0 && 0, 0 && 1 || 2, 1 + 1 === 2, true ?.5 : 1]", json!([1, 2, true, 0.5])),
        ("[1 + 2 + 'a' + 1e21 + null + undefined, true + 1, -1.5e-1]", json!(["3a1e+21nullundefined", 2, -0.15])),
        ("[Number(''), Number(' 0x1f '), Number('inf') || 7, Number(null)]", json!([0, 31, 7, 0])),
        ("[[] === [], config === config, null === undefined, !![]]", json!([false, true, false, true])),
        (r"'\x41\u00e9\u{1F642}\ud83d\ude42\n\''", json!("Aé🙂🙂\n'")),
    ] {
        assert_eq!(run(source), Ok(Some(expected)), "{source}");
    }
    assert_eq!(run("process.env.NONE?.trim()"), Ok(None));
}

#[test]
fn refuses_everything_else() {
    for (source, expected) in [
        ("", "expected a value"),
        ("true || process.getBuiltinModule('node:fs').writeFileSync('f', 'x')", "`node:fs.writeFileSync` is not"),
        ("process.exit(1)", "`process.exit` is not supported"),
        ("process.env.A = 'x'", "`=` is not supported"),
        ("process.env", "expected `.`"),
        ("proces.cwd()", "did you mean \"process\""),
        ("process.cwd(1)", "can't take 1"),
        ("''.constructor('x')", "`.constructor()` is not supported"),
        ("ctx.web", "ctx.service.field"),
        ("1 ?? 2 || 3", "add parentheses"),
        ("1 && 2 ?? 3", "add parentheses"),
        ("1 == 1", "use `===`"),
        ("`a`", "template strings"),
        ("'open", "no closing '"),
        ("010", "not a valid number"),
        ("[1].map(p => {a: p})", "p => ({...})"),
        ("config.none.a", "can't read \"a\" of undefined"),
        ("(config.none?.a).b", "can't read \"b\" of undefined"),
        ("[...config.none]", "needs an array"),
        ("'' + {}", "an object can't be used as a string"),
        ("Number(process.env.SET)", "NaN"),
        ("JSON.parse(process.env.SET)", "JSON.parse failed"),
    ] {
        let error = run(source).unwrap_err();
        assert!(error.contains(expected), "{source}: {error}");
    }
}

#[test]
fn bounds_depth_and_work() {
    for source in [
        "(".repeat(400),
        "!".repeat(400),
        "1+".repeat(400) + "1",
        "1+".repeat(100_000),
        "['x']".to_owned() + &".map(s => s + s)".repeat(60),
        "[1]".to_owned() + &".map(a => [a, a])".repeat(60),
        "[[1]]".to_owned() + &".map(a => [...a, ...a])".repeat(60),
        "[1]".to_owned() + &".map(a => [[[[a]]]])".repeat(60),
        "[1,2,3,4,5,6,7,8].map(a => ".repeat(20) + "a" + &")".repeat(20),
    ] {
        let error = run(&source).unwrap_err();
        assert!(error.contains("limit"), "{error}");
    }
}

#[test]
fn finds_reads_without_evaluating() {
    let expression = Expression::parse("true ? config.a?.b[0] : [ctx.web.port.x, config['c']]").unwrap();
    assert_eq!(expression.service_reads, [("web".to_owned(), "port".to_owned())]);
    assert_eq!(expression.config_reads, [vec!["a", "b"], vec![]]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn json_is_an_expression_for_itself(key in "(?s).{0,8}", text in "(?s).{0,8}", whole: i32, fraction in 0.01..0.99) {
        let json = json!({key: [text, whole, fraction, null, {}]});
        prop_assert_eq!(run(&json.to_string()), Ok(Some(json)));
    }

    #[test]
    fn parentheses_change_nothing(
        source in r#"(1|0x|'é'|\\u|p|config|process|\.env|\.map\(p => |\?\?|\?\.|\|\||&&|===|\.\.\.|[\[\]{}?:,.!+' -]){1,7}"#
    ) {
        if let Ok(value) = run(&source) {
            prop_assert_eq!(run(&format!("({source})")), Ok(value));
        }
    }
}
