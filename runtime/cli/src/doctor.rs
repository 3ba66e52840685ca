//! `dsh doctor`: what this machine enforces, what a profile would use, and what is wrong. It runs no plugin.

use crate::app::App;
use crate::load::{self, LoadedPlugins, with_position};
use crate::tree::{ProfileSpec, Tree, compile_cache};
use dsh_config::{CredentialSource, Credentials, Environment, Row};
use dsh_kernel::ServiceValues;
use dsh_sandbox::{Enforcement, Protected, Sandbox};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Good,
    Warning,
    Problem,
}

#[derive(Default)]
pub struct Findings {
    pub text: String,
    pub has_problem: bool,
}

impl Findings {
    fn add(&mut self, health: Health, subject: &str, finding: impl ToString) {
        let mark = match health {
            Health::Good => "ok",
            Health::Warning => "warning",
            Health::Problem => "problem",
        };
        self.has_problem |= health == Health::Problem;
        _ = writeln!(self.text, "{mark:8} {subject:8} {}", finding.to_string().replace('\n', &format!("\n{:18}", "")));
    }
}

pub fn check(environment: Environment, spec: ProfileSpec) -> Findings {
    let mut findings = Findings::default();
    let sandbox = Sandbox::new(Protected::default(), None);
    let health = match &sandbox.report().backend {
        Some((_, Enforcement::Full)) => Health::Good,
        Some(_) => Health::Warning,
        None => Health::Problem,
    };
    findings.add(health, "sandbox", sandbox.report());
    match check_writable(environment.home()) {
        Ok(()) => findings.add(Health::Good, "home", environment.home().display()),
        Err(why) => {
            findings.add(Health::Problem, "home", format!("{why}; set DSH_HOME to a folder that you can write"))
        }
    }
    let temp = std::env::temp_dir();
    if let Err(error) = tempfile::tempfile_in(&temp) {
        findings.add(Health::Problem, "temp", format!("can't write {}: {error}; set TMPDIR", temp.display()));
    }
    let cache = compile_cache(&environment).ok_or("there is no home folder".to_string());
    match cache.and_then(|cache| check_writable(&cache).map(|()| cache)) {
        Ok(cache) => findings.add(Health::Good, "cache", cache.display()),
        Err(why) => {
            findings.add(Health::Warning, "cache", format!("{why}, so each run compiles again; set XDG_CACHE_HOME"))
        }
    }
    let name = spec.profile.clone();
    match Tree::new(environment, spec, Vec::new()) {
        Ok(tree) => check_profile(&tree, &name, &mut findings),
        Err(error) => findings.add(Health::Problem, "profile", format!("{error:#}")),
    }
    findings
}

fn check_writable(folder: &Path) -> Result<(), String> {
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.and_then(|()| tempfile::tempfile_in(folder))
        .map(drop)
        .map_err(|error| format!("can't write {}: {error}", folder.display()))
}

fn check_profile(tree: &Tree, name: &str, findings: &mut Findings) {
    let files = tree.plan.files.iter().filter(|file| file.exists()).map(|file| format!("\nwith {}", file.display()));
    findings.add(
        Health::Good,
        "profile",
        format!("{name}, {} rows{}", tree.plan.enabled().count(), String::from_iter(files)),
    );
    if let Err(error) = App::of_profile(name) {
        findings.add(Health::Warning, "app", format!("{error:#}"));
    }
    let plugins = load::plugins(&tree.kernel, tree.plan.enabled().map(|row| &row.plugin), &LoadedPlugins::new());
    for row in tree.plan.enabled() {
        match grants_of(tree, row, &plugins) {
            Ok(grants) => {
                secret_names(tree, &grants).into_iter().for_each(|secret| check_secret(tree, row, secret, findings))
            }
            Err(why) => findings.add(
                if row.optional { Health::Warning } else { Health::Problem },
                "row",
                with_position(row, &why),
            ),
        }
    }
}

/// Checks a row and gives its grants, or null if its settings depend on a running service.
fn grants_of(tree: &Tree, row: &Arc<Row>, plugins: &LoadedPlugins) -> Result<Value, String> {
    let mountable = load::kernel_row(row, plugins[&row.plugin].clone()?, tree.machine.clone())?;
    if let Some(service) =
        mountable.needs().find(|service| !plugins.values().flatten().any(|other| other.offers(service)))
    {
        return Err(format!("no enabled row provides the service `{service}`"));
    }
    if !mountable.reads.is_empty() {
        return Ok(Value::Null);
    }
    let settings = (mountable.evaluate)(&ServiceValues::new())?;
    tree.kernel.check_grants(&mountable, &settings, plugins.values().flatten())?;
    Ok(settings.grants.into())
}

/// An optional secret is left out unless it is set.
fn secret_names<'a>(tree: &Tree, grants: &'a Value) -> BTreeSet<&'a str> {
    let credentials = tree.machine.credentials();
    let secrets = grants["http"].as_array().into_iter().flatten().map(|grant| &grant["secret"]);
    let named = secrets.filter_map(|secret| Some((secret["name"].as_str()?, secret["optional"] == true)));
    named.filter(|(name, is_optional)| !is_optional || credentials.get(name).is_some()).map(|(name, _)| name).collect()
}

fn check_secret(tree: &Tree, row: &Row, name: &str, findings: &mut Findings) {
    let environment = &tree.machine.environment;
    let stored = Credentials::path(environment).display().to_string();
    let credentials = tree.machine.credentials();
    let Some(credential) = credentials.get(name) else {
        let remedy = format!("run `dsh auth {name}` to store it in {stored}, or export it");
        return findings.add(Health::Warning, "key", format!("{name}, which {} uses, is not set; {remedy}", row.id));
    };
    let source = match credential.source() {
        CredentialSource::Process => "the environment".into(),
        CredentialSource::CredentialsFile => stored,
        CredentialSource::WorkspaceDotenv => environment.cwd().join(".env").display().to_string(),
        CredentialSource::HomeDotenv => environment.home().join(".env").display().to_string(),
    };
    let found = format!("{name}, which {} uses, comes from {source}", row.id);
    match credential.source() {
        _ if !credential.expose().trim().bytes().all(|byte| byte.is_ascii_graphic()) => {
            findings.add(Health::Problem, "key", format!("{found}, and holds a space or a character that no key has"));
        }
        CredentialSource::WorkspaceDotenv => {
            findings.add(Health::Warning, "key", format!("{found}, which the agent can read"))
        }
        _ => findings.add(Health::Good, "key", found),
    }
}
