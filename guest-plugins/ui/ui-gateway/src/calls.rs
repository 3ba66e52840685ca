//! Makes remote calls, encodes their answers, and generates the TypeScript types of all remote methods.

use dsh_sdk::host::remote::{self, Method};
use dsh_sdk::prelude::*;
use dsh_sdk::schema::typescript::type_of;
use serde_json::json;
use serde_json::value::RawValue;

pub const BAD_REQUEST: &str = "BAD_REQUEST";

pub async fn call(cx: &Context, path: String, args: Option<Box<RawValue>>, is_local: bool) -> Result<String> {
    remote::call(cx, path, args.map_or("{}".into(), |args| Box::<str>::from(args).into()), is_local).await
}

/// Returns the JSON field that carries an answer, without the enclosing braces.
pub fn field(answer: &Result<String>) -> String {
    match answer {
        Ok(result) => format!(r#""result":{result}"#),
        Err(Error { code, message }) => format!(r#""error":{}"#, json!({"code": code, "message": message})),
    }
}

pub fn declarations() -> String {
    let declare = |Method { path, parameters, output, .. }| {
        let [args, result] =
            [parameters, output].map(|it| type_of(&serde_json::from_str(&it).unwrap_or_default(), false));
        let args = if args == "{}" { "Record<string, never>".into() } else { args };
        format!("  {}: {{\n    args: {args};\n    result: {result};\n  }};\n", json!(path))
    };
    let methods: String = remote::methods().into_iter().map(declare).collect();
    format!("// Made by dsh from the WIT of its remote services.\nexport interface Methods {{\n{methods}}}\n")
}
