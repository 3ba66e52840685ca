//! Renders the tools' schemas as TypeScript declarations for the prompt.

use dsh_sdk::schema::typescript::{comment, key, type_of};
use dsh_sdk::tools::Definition;
use std::fmt::Write;

/// If `describe` is false, only the result types get comments, because the model already sees the rest in the tools'
/// own schemas.
pub fn declare(tools: &[Definition], describe: bool) -> String {
    let mut text = String::from("declare const tools: {\n");
    for Definition { name, description, parameters, output, .. } in tools {
        let type_of = |schema: &str, describe| type_of(&serde_json::from_str(schema).unwrap_or_default(), describe);
        if describe && !description.is_empty() {
            _ = writeln!(text, "  {}", comment(description));
        }
        let (arguments, result) = (type_of(parameters, describe), type_of(output, true));
        _ = writeln!(text, "  {}(args: {arguments}): Promise<{result}>;", key(name));
    }
    text + "};\n"
}
