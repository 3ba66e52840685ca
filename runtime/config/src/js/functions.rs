//! The built-in functions and properties that an expression can use.

use std::ops::RangeInclusive;
use std::path::Path;

use url::Url;

use super::value::{Budget, Value, array_index};
use super::{Result, Scope};
use crate::files;
use crate::nearest::nearest;

#[derive(Clone, Copy)]
pub(super) enum Function {
    /// `process.env[name]`.
    Variable,
    Platform,
    ExecPath,
    BaseUrl,
    Cwd,
    UserHome,
    HomePath,
    Join,
    Number,
    ParseJson,
    Values,
    /// URLs are held as their text, which is all that a config can do with one.
    NewUrl,
    UrlToPath,
}

const NAMES: [(&str, Function); 13] = [
    ("process.env", Function::Variable),
    ("process.platform", Function::Platform),
    ("process.execPath", Function::ExecPath),
    ("process.cwd", Function::Cwd),
    ("baseUrl", Function::BaseUrl),
    ("dshHomePath", Function::HomePath),
    ("Number", Function::Number),
    ("JSON.parse", Function::ParseJson),
    ("Object.values", Function::Values),
    ("new URL", Function::NewUrl),
    ("node:os.homedir", Function::UserHome),
    ("node:path.join", Function::Join),
    ("node:url.fileURLToPath", Function::UrlToPath),
];

impl Function {
    pub fn named(name: &str) -> Result<Self> {
        let known = NAMES.iter().find(|(known, _)| *known == name);
        known.map(|(_, function)| *function).ok_or_else(|| match nearest(name, NAMES.map(|(known, _)| known)) {
            Some(known) => format!("`{name}` is not supported; did you mean `{known}`?"),
            None => format!("`{name}` is not supported; docs/using/configuration.md lists what is"),
        })
    }

    /// Whether the function is written without parentheses.
    pub fn is_property(self) -> bool {
        matches!(self, Self::Platform | Self::ExecPath | Self::BaseUrl)
    }

    pub fn arity(self) -> RangeInclusive<usize> {
        match self {
            Self::Platform | Self::ExecPath | Self::BaseUrl | Self::Cwd | Self::UserHome => 0..=0,
            Self::Variable | Self::Number | Self::ParseJson | Self::Values | Self::UrlToPath => 1..=1,
            Self::NewUrl => 1..=2,
            Self::HomePath | Self::Join => 0..=usize::MAX,
        }
    }

    /// Arguments may hold secrets, so no error repeats one.
    pub fn call(self, arguments: &[Value], scope: Scope, dir: &Path, budget: &mut Budget) -> Result<Value> {
        let first = arguments.first().unwrap_or(&Value::Undefined);
        match self {
            Self::Variable => Ok(scope.variables.get(&first.to_text()?).map_or(Value::Undefined, Value::from)),
            Self::Platform => Ok(platform().into()),
            Self::ExecPath => path_value(scope.env.executable()),
            Self::Cwd => path_value(scope.env.cwd()),
            Self::UserHome => path_value(scope.env.user_home().ok_or("HOME is not set")?),
            Self::HomePath => join(&[&[path_value(scope.env.home())?], arguments].concat()),
            Self::Join => join(arguments),
            Self::Number => first.to_number().map(Value::Number),
            Self::ParseJson => match serde_json::from_str(&first.to_text()?) {
                Ok(json) => Value::from_json(&json, budget),
                Err(cause) => Err(format!("JSON.parse failed: {cause}")),
            },
            Self::Values => values(first, budget),
            Self::BaseUrl => match Url::from_directory_path(dir) {
                Ok(url) => Ok(url.as_str().into()),
                Err(()) => Err("baseUrl needs an absolute folder".to_owned()),
            },
            Self::NewUrl => {
                let base = arguments.get(1).map(|base| url(base, None)).transpose()?;
                Ok(url(first, base.as_ref())?.as_str().into())
            }
            Self::UrlToPath => {
                let file = Some(url(first, None)?).filter(|url| url.scheme() == "file");
                path_value(&file.and_then(|url| url.to_file_path().ok()).ok_or("fileURLToPath needs a file: URL")?)
            }
        }
    }
}

/// Returns the name that Node.js gives this platform.
fn platform() -> &'static str {
    match std::env::consts::OS {
        "macos" => "darwin",
        "windows" => "win32",
        other => other,
    }
}

fn path_value(path: &Path) -> Result<Value> {
    path.to_str().map(Value::from).ok_or_else(|| format!("the path {} is not valid Unicode", path.display()))
}

/// Unlike `Path::join`, a part that starts with a slash does not start the path afresh.
fn join(parts: &[Value]) -> Result<Value> {
    let mut texts = Vec::new();
    for part in parts {
        match part {
            Value::String(text) if text.is_empty() => {}
            Value::String(text) => texts.push(&**text),
            other => return Err(format!("a part of a path must be a string, but it is {}", other.kind())),
        }
    }
    let joined = texts.join("/");
    let mut path = files::resolve(Path::new(""), &joined);
    if path.as_os_str().is_empty() {
        path.push(".");
    }
    if joined.ends_with('/') {
        path.push("");
    }
    path_value(&path)
}

fn url(text: &Value, base: Option<&Url>) -> Result<Url> {
    Url::options().base_url(base).parse(&text.to_text()?).map_err(|cause| format!("invalid URL: {cause}"))
}

fn values(of: &Value, budget: &mut Budget) -> Result<Value> {
    let values: Vec<Value> = match of {
        Value::Object(members) => {
            // JavaScript lists whole-number keys first, in ascending order.
            let mut members: Vec<_> = members.iter().collect();
            members.sort_by_cached_key(|(key, _)| array_index(key).unwrap_or(usize::MAX));
            members.into_iter().map(|(_, value)| value.clone()).collect()
        }
        Value::Array(items) => items.to_vec(),
        other => return Err(format!("Object.values needs an object, but it got {}", other.kind())),
    };
    budget.spend(values.len(), 0)?;
    Ok(Value::Array(values.into()))
}
