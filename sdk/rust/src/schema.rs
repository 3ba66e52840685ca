//! JSON Schemas: deriving them, and the subset that tools may use.

mod check;
mod derive;
pub mod typescript;

pub use check::{check, conform};
pub use derive::{of_config, of_output, of_parameters};

const ANNOTATIONS: [&str; 8] =
    ["description", "title", "default", "examples", "deprecated", "readOnly", "$comment", "$schema"];
const KEYWORDS: [&str; 8] =
    ["type", "properties", "required", "additionalProperties", "items", "enum", "const", "oneOf"];
