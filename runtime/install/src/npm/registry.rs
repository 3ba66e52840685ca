//! The user's npm registry. Only the user's own settings are read, never those of a workspace.

use super::imports::regex;
use super::manifest::is_package_name;
use super::package::{Files, MAX_FILES, Release};
use crate::{bundle, transfer};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use dsh_host::Machine;
use nodejs_semver::{Range, Version};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue};
use reqwest::{Method, Request};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA384, SHA512, digest};
use serde_json::Value;
use std::collections::BTreeMap;
use url::Url;

const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";
/// Asks for the short form of a package's list of versions.
const VERSIONS_TYPE: &str = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8, */*";

pub struct Registry<'a> {
    machine: &'a Machine,
    /// The keys of `.npmrc`.
    settings: BTreeMap<String, String>,
    listings: BTreeMap<String, Value>,
}

pub fn satisfies(version: &str, range: &str) -> bool {
    let range = Range::parse(if range.trim().is_empty() { "*" } else { range });
    Version::parse(version).ok().zip(range.ok()).is_some_and(|(version, range)| range.satisfies(&version))
}

/// As npm does, it prefers the version that is tagged `latest` to a higher one.
fn choose<'a>(listing: &'a Value, range: &str) -> Option<&'a str> {
    let latest = listing["dist-tags"]["latest"].as_str().filter(|latest| range == "*" || satisfies(latest, range));
    let matching =
        listing["versions"].as_object()?.keys().map(String::as_str).filter(|version| satisfies(version, range));
    listing["dist-tags"][range]
        .as_str()
        .or(latest)
        .or_else(|| matching.max_by_key(|version| Version::parse(version).ok()))
}

/// Checks `bytes` against the strongest hash in a subresource integrity text.
fn check_integrity(bytes: &[u8], integrity: &str) -> Result<()> {
    for (prefix, algorithm) in
        [("sha512-", &SHA512), ("sha384-", &SHA384), ("sha256-", &SHA256), ("sha1-", &SHA1_FOR_LEGACY_USE_ONLY)]
    {
        if let Some(expected) = integrity.split_whitespace().find_map(|hash| hash.strip_prefix(prefix)) {
            let is_right = BASE64_STANDARD.encode(digest(algorithm, bytes)) == expected;
            ensure!(
                is_right,
                "its archive fails the integrity check; it was changed or damaged, so check the registry"
            );
            return Ok(());
        }
    }
    bail!("the registry gives no integrity hash for it")
}

/// Old releases have only a SHA-1 in hex.
fn integrity_of(dist: &Value) -> String {
    let legacy = || {
        let hex = dist["shasum"].as_str()?;
        let bytes = (0..40).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
        Some(format!("sha1-{}", BASE64_STANDARD.encode(bytes.collect::<Option<Vec<_>>>()?)))
    };
    dist["integrity"].as_str().map(String::from).or_else(legacy).unwrap_or_default()
}

impl<'a> Registry<'a> {
    pub fn new(machine: &'a Machine) -> Result<Self> {
        let variables = machine.environment.trusted();
        let variable = |name: &str| {
            variables.get(name).or_else(|| variables.get(&name.to_lowercase())).filter(|it| !it.is_empty())
        };
        let file = variable("NPM_CONFIG_USERCONFIG")
            .map(Into::into)
            .or_else(|| Some(machine.environment.user_home()?.join(".npmrc")));
        let text = file.map(|file| dsh_config::read_text(&file)).transpose()?.flatten().unwrap_or_default();
        let expand = |found: &regex_lite::Captures| variables.get(&found[1]).unwrap_or_default().to_string();
        let text = regex(r"\$\{(\w+)\??\}").replace_all(&text, expand);
        let pairs = text
            .lines()
            .filter_map(|line| line.split_once('='))
            .chain(variable("NPM_CONFIG_REGISTRY").map(|url| ("registry", url)));
        let settings =
            pairs.map(|(key, value)| (key.trim().into(), value.trim().trim_matches(['"', '\'']).into())).collect();
        Ok(Self { machine, settings, listings: BTreeMap::new() })
    }

    fn base_for(&self, name: &str) -> Result<Url> {
        let scoped = name.split_once('/').and_then(|(scope, _)| self.settings.get(&format!("{scope}:registry")));
        let base = scoped.or(self.settings.get("registry")).map_or(PUBLIC_REGISTRY, String::as_str);
        let url =
            Url::parse(&format!("{}/", base.trim_end_matches('/'))).map_err(Into::into).and_then(transfer::check_url);
        url.context("the registry in NPM_CONFIG_REGISTRY or ~/.npmrc can't be used")
    }

    /// A login is sent only to the URLs that its key starts.
    fn authorization(&self, url: &Url) -> Option<String> {
        let place = url.as_str().split_once(':')?.1;
        self.settings.iter().rev().find_map(|(key, value)| {
            let (prefix, field) =
                key.rsplit_once(':').filter(|(prefix, _)| prefix.starts_with("//") && prefix.len() > 2)?;
            let scheme = [("_authToken", "Bearer"), ("_auth", "Basic")].into_iter().find(|(name, _)| *name == field)?.1;
            place.starts_with(&format!("{}/", prefix.trim_end_matches('/'))).then(|| format!("{scheme} {value}"))
        })
    }

    async fn get(&self, url: Url, accepted: &'static str) -> Result<Vec<u8>> {
        let authorization = self.authorization(&url).map(HeaderValue::try_from).transpose()?;
        let mut request = Request::new(Method::GET, url);
        request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accepted));
        request.headers_mut().extend(authorization.map(|value| (AUTHORIZATION, value)));
        transfer::body(transfer::send(self.machine, request).await?).await
    }

    async fn listing(&mut self, name: &str) -> Result<&Value> {
        ensure!(is_package_name(name), "that is not the name of an npm package");
        if !self.listings.contains_key(name) {
            let bytes = self.get(self.base_for(name)?.join(&name.replace('/', "%2f"))?, VERSIONS_TYPE).await?;
            self.listings
                .insert(name.into(), serde_json::from_slice(&bytes).context("the registry's answer is not JSON")?);
        }
        Ok(&self.listings[name])
    }

    /// Finds the release that a range or a tag means.
    pub async fn find(&mut self, name: &str, range: &str) -> Result<Release> {
        let listing = self.listing(name).await?;
        let version =
            choose(listing, range).with_context(|| format!("the registry has no version that fits {range:?}"))?;
        ensure!(Version::parse(version).is_ok(), "the registry names the version {version:?}, which is none");
        let integrity = integrity_of(&listing["versions"][version]["dist"]);
        Ok(Release { name: name.into(), version: version.into(), integrity })
    }

    pub async fn download(&mut self, Release { name, version, integrity }: &Release) -> Result<Files> {
        let url = self.listing(name).await?["versions"][version]["dist"]["tarball"].as_str();
        let url =
            transfer::check_url(Url::parse(url.with_context(|| format!("the registry has no version {version}"))?)?)?;
        let is_local = transfer::is_loopback(&self.base_for(name)?);
        ensure!(is_local || !transfer::is_loopback(&url), "the registry named a location on this machine");
        let archive = self.get(url, "*/*").await?;
        check_integrity(&archive, integrity)?;
        bundle::unpack(&archive, MAX_FILES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_range_means_the_latest_version_that_fits() {
        let versions = json!({"1.2.0": {}, "1.10.0": {}, "2.0.0": {}, "2.1.0": {}, "3.0.0-rc.1": {}});
        let listing = json!({"dist-tags": {"latest": "2.0.0", "next": "3.0.0-rc.1"}, "versions": versions});
        let chosen =
            ["^1", "^2", "latest", "next", "", ">2.0.0", "^4", "git+ssh://a/b"].map(|range| choose(&listing, range));
        let expected = ["1.10.0", "2.0.0", "2.0.0", "3.0.0-rc.1", "2.0.0", "2.1.0"].map(Some);
        assert_eq!(chosen[..], [&expected[..], &[None, None]].concat());
    }

    #[test]
    fn the_strongest_hash_decides() {
        let sha1 = integrity_of(&json!({"shasum": "a9993e364706816aba3e25717850c26c9cd0d89d"}));
        assert!(check_integrity(b"abc", &sha1).is_ok());
        assert!(check_integrity(b"abd", &sha1).is_err());
        assert!(check_integrity(b"abc", &format!("{sha1} sha512-AAAA")).is_err());
        assert!(check_integrity(b"abc", "").is_err());
    }
}
