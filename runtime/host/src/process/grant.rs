//! Which programs a row may start.

use serde::Deserialize;

const ANY: &str = "*";

#[derive(Default, Deserialize)]
pub(crate) struct ProcessGrant(Vec<Entry>);

#[derive(Deserialize)]
#[serde(try_from = "WrittenEntry")]
struct Entry(WrittenEntry);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry such as {program: git}")]
struct WrittenEntry {
    program: Program,
    /// If present, the program may be given these arguments and no others.
    args: Option<Vec<String>>,
    #[serde(default)]
    secrets: Vec<String>,
    #[serde(default)]
    network: bool,
    #[serde(default)]
    unconfined: bool,
}

/// What one program gets beyond its caller's confinement.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Privileges {
    pub secrets: Vec<String>,
    pub network: bool,
    pub unconfined: bool,
}

impl WrittenEntry {
    fn privileges(&self) -> Privileges {
        Privileges { secrets: self.secrets.clone(), network: self.network, unconfined: self.unconfined }
    }
}

impl TryFrom<WrittenEntry> for Entry {
    type Error = &'static str;

    /// Privileges need fixed arguments, because with a free choice of arguments most programs can be made to do
    /// anything.
    fn try_from(entry: WrittenEntry) -> Result<Self, Self::Error> {
        if entry.privileges() != Privileges::default() && (entry.args.is_none() || entry.program.0 == ANY) {
            return Err(
                "`secrets`, `network` and `unconfined` are for one command line; give its `program` and `args`",
            );
        }
        Ok(Self(entry))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Program(String);

impl TryFrom<String> for Program {
    type Error = String;

    /// A relative path is refused, because the plugin picks the working folder and so would decide what the path means.
    fn try_from(program: String) -> Result<Self, String> {
        if program.is_empty() || program.contains('/') && !program.starts_with('/') {
            return Err(format!("the program `{program}` is not a name, an absolute path or \"{ANY}\""));
        }
        Ok(Self(program))
    }
}

impl ProcessGrant {
    pub fn secret_names(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|entry| entry.0.secrets.clone())
    }

    /// Checks a command line against the grant. `variables` are the names that the command sets.
    pub fn check<'a>(
        &self,
        argv: &[String],
        mut variables: impl Iterator<Item = &'a str>,
    ) -> Result<Privileges, String> {
        let (program, args) = argv.split_first().map_or(("", argv), |(program, args)| (program, args));
        let entry = |name: &str| {
            let mut entries = self.0.iter().map(|entry| &entry.0);
            entries.find(|entry| entry.program.0 == name && entry.args.as_ref().is_none_or(|fixed| fixed == args))
        };
        let lacking = |program: &str| format!("add `{{program: {program:?}}}` to the row's `process` grant");
        match (entry(program), variables.find(|name| selects_executed_code(name))) {
            (Some(entry), None) => Ok(entry.privileges()),
            _ if entry(ANY).is_some() => Ok(Privileges::default()),
            (Some(_), Some(name)) => Err(format!(
                "setting {name} would let the plugin run any program; if you trust it to, {}",
                lacking(ANY)
            )),
            (None, _) if self.0.iter().any(|entry| entry.0.program.0 == program) => {
                Err(format!("the row's `process` grant has other `args` for `{program}`; make them agree"))
            }
            (None, _) => Err(format!("the plugin may not run `{program}`; if you trust it to, {}", lacking(program))),
        }
    }
}

fn selects_executed_code(variable: &str) -> bool {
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
            let checked = read(grant.clone()).unwrap().check(&[program.into()], [variable].into_iter());
            assert_eq!(checked.is_ok(), allowed, "{program} with {variable}: {checked:?}");
        }
    }

    #[test]
    fn privileges_go_to_one_command_line() {
        let server = json!({"program": "npx", "args": ["server"], "network": true});
        let network = |grant: Value, argv: [&str; 2], variable| {
            read(grant).unwrap().check(&argv.map(String::from), [variable].into_iter()).ok().map(|given| given.network)
        };
        assert_eq!(network(json!([server]), ["npx", "server"], "LANG"), Some(true));
        assert_eq!(network(json!([server]), ["npx", "other"], "LANG"), None);
        assert_eq!(network(json!([server, {"program": "*"}]), ["npx", "other"], "LANG"), Some(false));
        assert_eq!(network(json!([server, {"program": "*"}]), ["npx", "server"], "PATH"), Some(false));
    }

    #[test]
    fn malformed_grants_name_their_form() {
        for (grant, expected) in [
            (json!(["git"]), "{program: git}"),
            (json!([{"program": "bin/x"}]), "absolute path"),
            (json!([{"program": "git", "argv": []}]), "unknown field `argv`"),
            (json!([{"program": "git", "network": true}]), "give its `program` and `args`"),
            (json!([{"program": "*", "args": [], "secrets": ["KEY"]}]), "give its `program` and `args`"),
        ] {
            let refusal = read(grant).err().unwrap();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }
}
