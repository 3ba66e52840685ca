//! Finds what a plugin uses by reading its text.
//!
//! This decides only what to ask the user for and what to tell them. A use that it misses is refused when the plugin
//! runs, and the message names the grant.

use super::imports::{regex, specifiers};
use super::support::{SCOPE, SUPPORT};
use crate::Grant;
use std::collections::BTreeSet;

/// A list of names, or an object whose keys they are.
const NAMES: &str = r"(?:Object\.freeze\()?(\[[^\]]*\]|\{[^}]*\})";

#[derive(Default)]
pub struct Usage {
    pub grants: Vec<Grant>,
    /// The services that it can't start without.
    pub required: BTreeSet<String>,
    pub services: BTreeSet<String>,
    pub events: BTreeSet<String>,
    /// The packages that it imports statically.
    pub packages: BTreeSet<String>,
    /// What it uses and dsh lacks.
    pub missing: BTreeSet<String>,
    /// The services that it uses and only another profile has.
    pub elsewhere: BTreeSet<String>,
    /// The kinds of grant whose values only the user can choose.
    pub may_need: BTreeSet<&'static str>,
}

fn captures<'a>(pattern: &str, code: &'a str) -> Vec<&'a str> {
    regex(pattern).captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

fn names_in(lists: Vec<&str>) -> BTreeSet<String> {
    let names = |list: &str| {
        captures(if list.starts_with('[') { r#"["'`](\w+)["'`]"# } else { r#"[{,]\s*["']?(\w+)["']?\s*:"# }, list)
            .into_iter()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    lists.into_iter().flat_map(names).collect()
}

/// The `inject` of the plugin that a file exports.
fn required_by(entry: &str) -> BTreeSet<String> {
    let variable = captures(r"[{,]\s*(\w+) as inject\s*[,}]", entry).first().copied().unwrap_or("inject");
    let declared =
        captures(&format!(r"(?:\b(?:const|let|var)\s+|exports\.|,\s*){variable}(?:\s*:[^=;]+)?\s*=\s*{NAMES}"), entry);
    let of_class = || captures(&format!(r"export default class[^{{]*\{{[^{{]*?static inject\s*=\s*{NAMES}"), entry);
    names_in(if declared.is_empty() { of_class() } else { declared })
}

impl Usage {
    /// `entry` is the text of the file that a row names, and `code` that of all the plugin's own files.
    pub fn find(entry: &str, code: &str, profile_rows: &[&str]) -> Self {
        let mut usage = Self { required: required_by(entry), ..Self::default() };
        usage.find_imports(code);
        usage.find_services(code, profile_rows);
        usage.find_events(code);
        usage.missing.extend(
            SUPPORT.missing_code.iter().filter(|(_, used)| regex(used).is_match(code)).map(|(what, _)| what.clone()),
        );
        // The patterns spell `ctx.get("llm")` as `ctx.llm`.
        let code = &regex(r#"\.get\(["'](\w+)["']\)"#).replace_all(code, ".$1");
        for pattern in
            SUPPORT.patterns.iter().filter(|it| it.service.as_ref().is_none_or(|key| usage.services.contains(key)))
        {
            if regex(&pattern.code).is_match(code) {
                usage.grants.extend(pattern.grants.iter().filter_map(|grant| Grant::parse(grant).ok()));
            }
        }
        let hints = [
            ("http", r"\b(fetch|WebSocket)\b"),
            ("env", r"\bprocess\.env\b"),
            ("process", r"\bsubprocess\??\.spawn\("),
        ];
        usage
            .may_need
            .extend(hints.into_iter().filter(|(_, pattern)| regex(pattern).is_match(code)).map(|(grant, _)| grant));
        usage
    }

    fn find_imports(&mut self, code: &str) {
        for (specifier, is_static) in specifiers(code) {
            match SUPPORT.node_module(specifier) {
                Some("fs" | "fs/promises" | "sqlite") => self.may_need.extend(["fs", "storage"]),
                Some("http" | "https") => self.may_need.extend(["http"]),
                Some("child_process") => self.may_need.extend(["process"]),
                Some(name) if SUPPORT.modules.iter().any(|module| module == name) => {}
                Some(name) => _ = self.missing.insert(format!("the module node:{name}")),
                None if specifier.strip_prefix(SCOPE) == Some("dsh-settings") => {
                    _ = self.services.insert("settings".into())
                }
                None if is_static => {
                    self.packages.extend(super::manifest::split_specifier(specifier).map(|(name, _)| name.into()))
                }
                None => {}
            }
        }
    }

    fn find_services(&mut self, code: &str, profile_rows: &[&str]) {
        let is_of_reference =
            |key: &String| SUPPORT.services.contains_key(key) || SUPPORT.missing_services.contains(key);
        let injected = names_in(captures(&format!(r"\binject\s*(?:\??\.?\(|=|:)\s*{NAMES}"), code));
        // Plugins often wrap the lookup, as in `optional(ctx, "fs")`.
        let lookups = captures(r#"(?:\.get\??\.?\(|[cC]tx\w*,|\w[sS]ervice\()\s*["'`](\w+)["'`]"#, code).into_iter();
        let looked_up =
            lookups.chain(captures(r"(?:\b[cC]tx|[a-z]Ctx)\??\.(\w+)", code)).map(String::from).filter(is_of_reference);
        self.services.extend(self.required.iter().cloned().chain(injected).chain(looked_up));
        let provided = captures(r#"(?:\.provide\(|\bsuper\(\s*\w+,)\s*["'`](\w+)["'`]"#, code);
        let provided: BTreeSet<_> = provided
            .into_iter()
            .filter(|_| code.contains("Service") || code.contains(".provide("))
            .map(String::from)
            .collect();
        for key in &provided {
            match is_of_reference(key) {
                true => _ = self.missing.insert(format!("providing the service {key}")),
                false => self.grants.push(Grant::new("provide", key.as_str())),
            }
        }
        for key in &self.services {
            match SUPPORT.services.get(key) {
                Some(service) if service.row.as_deref().is_some_and(|row| !profile_rows.contains(&row)) => {
                    self.missing.insert(format!("the service {key}"));
                    self.elsewhere.insert(key.clone());
                }
                Some(service) => {
                    self.grants.extend(service.call.as_deref().map(|name| Grant::new("call", name)));
                    let used = service.lacks.iter().filter(|method| code.contains(&format!("{key}.{method}(")));
                    self.missing.extend(used.map(|method| format!("ctx.{key}.{method}")));
                }
                None if is_of_reference(key) => _ = self.missing.insert(format!("the service {key}")),
                None if provided.contains(key) => {}
                None => self.grants.push(Grant::new("call", key.as_str())),
            }
        }
    }

    fn find_events(&mut self, code: &str) {
        let is_of_reference = regex(&SUPPORT.missing_events);
        for found in regex(r#"(\w+\??\.?\(\s*(?:\w+,\s*)?)?["'`]([a-z-]+/[a-z/-]+)["'`]"#).captures_iter(code) {
            let (name, caller) = (&found[2], found.get(1).map_or("", |caller| caller.as_str()));
            let is_called =
                |names: &[&str]| caller.split(['(', '?']).next().is_some_and(|caller| names.contains(&caller));
            match SUPPORT.events.get(name) {
                Some(event) if is_called(&["emit", "waterfall", "parallel", "serial"]) && name.starts_with("fs/") => {
                    self.grants.push(Grant::new("dispatch", event.as_str()));
                }
                Some(_) if is_called(&["emit", "waterfall", "parallel", "serial"]) => {
                    _ = self.missing.insert(format!("sending {name}"))
                }
                Some(event) => {
                    self.events.insert(name.into());
                    self.grants.push(Grant::new("listen", event.as_str()));
                }
                None if is_called(&["on", "once"]) && is_of_reference.is_match(name) => {
                    _ = self.missing.insert(format!("the event {name}"))
                }
                None => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn services_and_events_give_the_grants_to_ask_for() {
        let code = "import tls from 'node:tls'; var a=['tools','tickets'],b=1; export{a as inject};
            ctx.inject(['webServer'], c => c.get('spillStore')); ctx.on('tools/result', f); ctx.on('goal/changed', f);
            ctx.emit('fs/observed', t); agent.session.append('x', {}); map.get('colour'); ctx.tools.presentAs('code')";
        let usage = Usage::find(code, code, &[]);
        assert_eq!(Vec::from_iter(&usage.required), ["tickets", "tools"]);
        let grants = Vec::from_iter(usage.grants.iter().map(Grant::to_string));
        assert_eq!(
            grants,
            ["call=spill", "call=tickets", "listen=tools/result", "dispatch=fs/observed", "call=session/store"]
        );
        let missing = ["ctx.tools.presentAs", "the event goal/changed", "the module node:tls", "the service webServer"];
        assert_eq!(Vec::from_iter(&usage.missing), missing);
    }
}
