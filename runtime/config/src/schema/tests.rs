use serde_json::json;

use super::*;

fn env() -> Environment {
    Environment::load([("HOME", "/no/user")], "/no/work", "dsh").unwrap()
}

fn schema() -> Json {
    let variant = |tag: &str, key: &str| {
        json!({
            "type": "object",
            "properties": {"kind": {"type": "string", "const": tag}, key: {"type": "string", "default": "d"}},
            "required": ["kind"],
            "additionalProperties": false,
        })
    };
    json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["model"],
        "properties": {
            "model": {"type": "string"},
            "baseURL": {"type": ["string", "null"], "default": null},
            "retry": {"type": "object", "default": {}, "properties": {"times": {"type": "integer", "default": 3}}},
            "port": {"type": "integer", "minimum": 1, "maximum": 65535},
            "mode": {"oneOf": [{"type": "string", "enum": ["native", "both"]}, {"type": "string", "const": "code"}]},
            "headers": {"type": "object", "additionalProperties": {"type": "string"}},
            "servers": {"type": "array", "items": {"anyOf": [
                {"oneOf": [variant("stdio", "command"), variant("http", "url")]},
                {"type": "null"},
            ]}},
        },
    })
}

#[test]
fn fills_defaults_at_every_depth() {
    let mut config = json!({"model": "m", "servers": [{"kind": "http"}, null]});
    conform(&mut config, &schema(), &env()).unwrap();
    assert_eq!(config, json!({"model": "m", "servers": [{"kind": "http", "url": "d"}, null], "retry": {"times": 3}}));
}

#[test]
fn says_what_was_meant() {
    for (mut config, expected) in [
        (json!([]), "config must be a map, but it is a list"),
        (json!({}), "config.model is required (a patch replaces the whole config, so repeat what you keep)"),
        (json!({"modle": "m"}), "config.modle is an unknown key; did you mean \"model\"?"),
        (json!({"baseURL": 1}), "config.baseURL must be a string, but it is 1"),
        (json!({"port": "80"}), "config.port must be a whole number, but it is a string"),
        (json!({"port": 1.5}), "config.port must be a whole number, but it is 1.5"),
        (json!({"port": 0}), "config.port must be at least 1"),
        (json!({"port": 65536}), "config.port must be at most 65535"),
        (json!({"headers": {"a": null}}), "config.headers.a must be a string, but it is empty"),
        (
            json!({"mode": "cod"}),
            r#"config.mode must be "native" or "both" or "code", but it is "cod"; did you mean "code"?"#,
        ),
        (
            json!({"servers": [{"url": "u", "kind": "pipe"}]}),
            r#"config.servers[0].kind must be "stdio" or "http", but it is "pipe""#,
        ),
        (
            json!({"servers": [null, {"ulr": "u", "kind": "http"}]}),
            "config.servers[1].ulr is an unknown key; did you mean \"url\"?",
        ),
    ] {
        assert_eq!(conform(&mut config, &schema(), &env()).unwrap_err().to_string(), expected);
    }
}

#[test]
fn makes_paths_absolute() {
    let path = json!({"type": ["string", "null"], "format": "path", "default": "d"});
    let schema = json!({"properties": {"list": {"items": path}, "unset": path}});
    let mut config = json!({"list": ["./a", "../b", ".", "~/c", "~c", "/d/../e", "", null], "text": "./a"});
    conform(&mut config, &schema, &env()).unwrap();
    let list = json!(["/no/work/a", "/no/b", "/no/work", "/no/user/c", "/no/work/~c", "/d/../e", "", null]);
    assert_eq!(config, json!({"list": list, "unset": "/no/work/d", "text": "./a"}));
}
