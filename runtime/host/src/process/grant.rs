//! Which programs a row may start.

use serde::Deserialize;

const ANY: &str = "*";

#[derive(Default, Deserialize)]
pub(crate) struct ProcessGrant(Vec<Entry>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry such as {program: git}")]
struct Entry {
    program: Program,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Program(String);

impl TryFrom<String> for Program {
    type Error = String;

    /// What a relative path means would be up to the plugin, which picks the working folder.
    fn try_from(program: String) -> Result<Self, String> {
        if program.is_empty() || program.contains('/') && !program.starts_with('/') {
            return Err(format!("the program `{program}` is not a name, an absolute path or \"{ANY}\""));
        }
        Ok(Self(program))
    }
}

impl ProcessGrant {
    /// `variables` are the names that the command sets.
    pub fn check<'a>(&self, program: &str, mut variables: impl Iterator<Item = &'a str>) -> Result<(), String> {
        let names = |name| self.0.iter().any(|entry| entry.program.0 == name);
        let lacking = |program: &str| format!("add `{{program: {program:?}}}` to the row's `process` grant");
        if names(ANY) {
            Ok(())
        } else if !names(program) {
            Err(format!("the plugin may not run `{program}`; if you trust it to, {}", lacking(program)))
        } else if let Some(name) = variables.find(|name| picks_the_code(name)) {
            Err(format!("setting {name} would let the plugin run any program; if you trust it to, {}", lacking(ANY)))
        } else {
            Ok(())
        }
    }
}

fn picks_the_code(variable: &str) -> bool {
    variable == "PATH" || variable.starts_with("LD_") || variable.starts_with("DYLD_")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn read(grant: Value) -> Result<ProcessGrant, String> {
        serde_json::from_value(grant).map_err(|error| error.to_string())
    }

    #[test]
    fn a_grant_covers_exactly_the_program_that_it_names() {
        let (named, any) = (json!([{"program": "git"}, {"program": "/bin/ls"}]), json!([{"program": "*"}]));
        for (grant, program, variable, allowed) in [
            (&named, "git", "LANG", true),
            (&named, "/bin/ls", "LANG", true),
            (&named, "ls", "LANG", false),
            (&named, "./git", "LANG", false),
            (&named, "*", "LANG", false),
            (&named, "git", "PATH", false),
            (&named, "/bin/ls", "LD_PRELOAD", false),
            (&any, "./x", "PATH", true),
            (&json!([]), "git", "LANG", false),
        ] {
            let checked = read(grant.clone()).unwrap().check(program, [variable].into_iter());
            assert_eq!(checked.is_ok(), allowed, "{program} with {variable}: {checked:?}");
        }
    }

    #[test]
    fn malformed_grants_name_their_form() {
        for (grant, expected) in [
            (json!(["git"]), "{program: git}"),
            (json!([{"program": "bin/x"}]), "absolute path"),
            (json!([{"program": "git", "args": []}]), "unknown field `args`"),
        ] {
            let refusal = read(grant).err().unwrap();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
