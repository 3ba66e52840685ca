//! Where a plugin comes from: a path, a URL or a registry.

use crate::artifact::{Artifact, MAX_MEGABYTES, check_digest, is_digest};
use crate::oci::{Reference, Registry};
use crate::{bundle, transfer};
use anyhow::{Context, Result, bail, ensure};
use dsh_host::Machine;
use reqwest::{Method, Request};
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use url::Url;

#[derive(Debug, PartialEq)]
pub enum Location {
    Path(PathBuf),
    Url(Url),
    Registry(Reference),
}

impl Location {
    /// Text without a scheme is a path if that path exists.
    pub fn parse(text: &str) -> Result<Self> {
        let host = text.split_once('/').map(|(first, _)| first).filter(|first| !first.starts_with('.'));
        match text.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, reference)) if scheme == "oci" => Ok(Self::Registry(Reference::parse(reference)?)),
            Some(_) => Ok(Self::Url(transfer::check_url(Url::parse(text).context("this is no valid URL")?)?)),
            None if Path::new(text).exists() => Ok(Self::Path(std::path::absolute(text)?)),
            None if host.is_some_and(|host| host.contains(['.', ':']) || host == "localhost")
                && !text.ends_with(".wasm") =>
            {
                Ok(Self::Registry(Reference::parse(text)?))
            }
            None => bail!(
                "there is no file {text}. Name a .wasm file, a bundle, an https:// URL, npm:NAME or a reference \
                 such as ghcr.io/acme/weather:1.0"
            ),
        }
    }

    /// The id that the plugin's row gets unless the user chooses one.
    pub fn stem(&self) -> String {
        let path = match self {
            Self::Path(path) => path.clone(),
            Self::Url(url) => url.path().into(),
            Self::Registry(reference) => return reference.repository.rsplit('/').next().unwrap_or_default().into(),
        };
        let path = path.canonicalize().ok().filter(|_| matches!(self, Self::Path(_))).unwrap_or(path);
        // Every project builds a plugin.wasm, so the name of its folder makes a better id.
        let named = path.parent().filter(|parent| path.ends_with("plugin.wasm") && parent.file_name().is_some());
        named.unwrap_or(&path).file_stem().unwrap_or_default().to_string_lossy().into()
    }

    pub async fn fetch(&self, machine: &Machine, expected: Option<&str>) -> Result<Artifact> {
        ensure!(expected.is_none_or(is_digest), "a digest is `sha256:` and 64 hex digits");
        let fetched = async {
            let artifact = Artifact::new(match self {
                Self::Path(path) => read(path)?,
                Self::Url(url) => {
                    transfer::body(transfer::send(machine, Request::new(Method::GET, url.clone())).await?).await?
                }
                Self::Registry(reference) => Registry::new(machine, reference).pull(expected).await?,
            });
            expected.map_or(Ok(()), |expected| check_digest(&artifact.digest, expected))?;
            anyhow::Ok(artifact)
        };
        fetched.await.with_context(|| format!("can't get {self}"))
    }

    /// Pushes the artifact to a registry, and returns its reference by digest.
    pub async fn push(machine: &Machine, reference: &str, artifact: &Artifact) -> Result<String> {
        let reference = Reference::parse(reference.trim_start_matches("oci://"))?;
        Registry::new(machine, &reference).push(artifact).await.with_context(|| format!("can't push to {reference}"))
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    if path.join("plugin.yml").exists() {
        return read(&path.join("plugin.wasm")).context("there is no plugin.wasm in it; run `dsh plugin build`");
    }
    if path.is_dir() {
        return bundle::pack(path);
    }
    let metadata = path.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= (MAX_MEGABYTES << 20) as u64, "it is over the limit of {MAX_MEGABYTES} MB");
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes a form that `parse` reads as the same location.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Registry(reference) => write!(f, "oci://{reference}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_told_apart_and_named() {
        for (text, shown, stem) in [
            ("ghcr.io/acme/weather", "oci://ghcr.io/acme/weather:latest", "weather"),
            ("OCI://localhost:5000/a.b:1.0", "oci://localhost:5000/a.b:1.0", "a.b"),
            ("https://example.com/v1/weather.wasm?x=1", "https://example.com/v1/weather.wasm?x=1", "weather"),
            ("http://127.0.0.1:80/weather/plugin.wasm", "http://127.0.0.1/weather/plugin.wasm", "weather"),
        ] {
            let location = Location::parse(text).unwrap();
            assert_eq!((location.to_string(), location.stem()), (shown.into(), stem.into()));
            assert_eq!(Location::parse(shown).unwrap(), location);
        }
    }

    #[test]
    fn what_is_unsafe_or_unclear_is_refused() {
        for (text, cause) in [
            ("http://example.com/a.wasm", "https://"),
            ("https://me:secret@example.com/a.wasm", "password"),
            ("@scope/package", "there is no file"),
            ("build.d/a.wasm", "there is no file"),
            ("ghcr.io/Acme/../x", "repository"),
            ("ghcr.io/a@sha256:12", "tag or a digest"),
        ] {
            assert!(Location::parse(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
