//! OCI registries: the distribution API, and the CNCF layout for a Wasm artifact.

use crate::artifact::{Artifact, check_digest, digest, is_digest};
use crate::transfer;
use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dsh_host::Machine;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Request, Response, StatusCode};
use serde_json::{Value, json};
use std::fmt;
use url::Url;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
const WASM_LAYER: &str = "application/wasm";
const BUNDLE_CONFIG: &str = "application/vnd.dsh.bundle.config.v1+json";
const BUNDLE_LAYER: &str = "application/vnd.dsh.bundle.v1.tar+gzip";

#[derive(Debug, PartialEq)]
pub struct Reference {
    host: String,
    pub repository: String,
    /// A tag, or the digest of a manifest.
    version: String,
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        let (host, rest) =
            text.split_once('/').context("a reference is REGISTRY/NAME:TAG, such as ghcr.io/acme/weather:1.0")?;
        let (named, pinned) = rest.split_once('@').map_or((rest, None), |(named, pinned)| (named, Some(pinned)));
        let (repository, tag) = named.split_once(':').unwrap_or((named, "latest"));
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        ensure!(
            repository.split('/').all(is_word) && repository == repository.to_lowercase(),
            "{repository:?} can't name a repository; use a-z, 0-9, and . _ - or / between them"
        );
        ensure!(is_word(tag) && pinned.is_none_or(is_digest), "{rest:?} does not end in a tag or a digest");
        let reference =
            Self { host: host.to_lowercase(), repository: repository.into(), version: pinned.unwrap_or(tag).into() };
        reference.url("").with_context(|| format!("{host:?} can't name a registry"))?;
        Ok(reference)
    }

    /// A registry on loopback is reached over plain HTTP, as Docker does.
    fn url(&self, path: &str) -> Result<Url> {
        ensure!(!self.host.contains(['?', '#', '\\']), "it is no host");
        let host = if self.host == "docker.io" { "registry-1.docker.io" } else { &self.host };
        let at = |scheme| Url::parse(&format!("{scheme}://{host}/v2/{}/{path}", self.repository));
        transfer::check_url(if transfer::is_loopback(&at("https")?) { at("http")? } else { at("https")? })
    }

    /// The name of the credential that holds `USER:PASSWORD` for this registry. A host that looks alike gets another
    /// name.
    fn credential_name(&self) -> String {
        let spelled = self.host.to_uppercase().replace('-', "__").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!("REGISTRY_SECRET_{spelled}")
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}/{}{}{}",
            self.host,
            self.repository,
            if is_digest(&self.version) { '@' } else { ':' },
            self.version
        )
    }
}

pub struct Registry<'a> {
    machine: &'a Machine,
    reference: &'a Reference,
    authorization: Option<HeaderValue>,
    /// What a token is asked for, in place of the scope that a challenge names.
    scope: Option<String>,
}

impl<'a> Registry<'a> {
    pub fn new(machine: &'a Machine, reference: &'a Reference) -> Self {
        Self { machine, reference, authorization: None, scope: None }
    }

    /// If `layer` gives a digest, that layer is fetched even if the tag has moved.
    pub async fn pull(&mut self, layer: Option<&str>) -> Result<Vec<u8>> {
        let layer = match layer {
            Some(layer) => layer.to_lowercase(),
            None => self.find_layer().await?,
        };
        let response = self.send(Method::GET, self.reference.url(&format!("blobs/{layer}"))?, None).await?;
        ensure!(response.status() != StatusCode::NOT_FOUND, "the registry has nothing with the digest {layer}");
        let bytes = transfer::body(response).await?;
        check_digest(&digest(&bytes), &layer).map(|()| bytes)
    }

    async fn find_layer(&mut self) -> Result<String> {
        let version = &self.reference.version;
        let manifest = self.send(Method::GET, self.reference.url(&format!("manifests/{version}"))?, None).await?;
        let manifest = transfer::body(manifest).await?;
        if is_digest(version) {
            check_digest(&digest(&manifest), version)?;
        }
        let manifest: Value = serde_json::from_slice(&manifest).context("its manifest is not JSON")?;
        let mut layers = manifest["layers"].as_array().into_iter().flatten();
        let layer = layers.find(|layer| layer["mediaType"] == WASM_LAYER || layer["mediaType"] == BUNDLE_LAYER);
        let layer = layer.and_then(|layer| layer["digest"].as_str()).filter(|digest| is_digest(digest));
        Ok(layer.with_context(|| format!("it has no layer of the type {WASM_LAYER}, so it is no plugin"))?.into())
    }

    pub async fn push(&mut self, artifact: &Artifact) -> Result<String> {
        let Reference { host, repository, version } = self.reference;
        ensure!(!is_digest(version), "name a tag, since the digest follows from the content");
        // A challenge may name less than a push needs, and a registry need not challenge again.
        self.scope = Some(format!("repository:{repository}:pull,push"));
        let (config_type, layer_type, config) = if artifact.is_bundle() {
            (BUNDLE_CONFIG, BUNDLE_LAYER, json!({}))
        } else {
            // With a fixed time, the same component always gets the same manifest.
            let config = json!({
                "created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2",
                "layerDigests": [artifact.digest], "component": component_names(&artifact.bytes)?,
            });
            (WASM_CONFIG, WASM_LAYER, config)
        };
        let config = self.upload(config_type, config.to_string().as_bytes()).await?;
        let layer = self.upload(layer_type, &artifact.bytes).await?;
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]}).to_string();
        let url = self.reference.url(&format!("manifests/{version}"))?;
        transfer::body(self.send(Method::PUT, url, Some((MANIFEST, manifest.as_bytes()))).await?).await?;
        Ok(format!("{host}/{repository}@{}", digest(manifest.as_bytes())))
    }

    /// Uploads a blob, and returns its descriptor for the manifest.
    async fn upload(&mut self, media_type: &str, bytes: &[u8]) -> Result<Value> {
        let (digest, octets) = (digest(bytes), "application/octet-stream");
        let session = self.send(Method::POST, self.reference.url("blobs/uploads/")?, Some((octets, &[]))).await?;
        ensure!(session.status().is_success(), "the server answered {}", session.status());
        let mut url = transfer::location(&session)?;
        url.query_pairs_mut().append_pair("digest", &digest);
        transfer::body(self.send(Method::PUT, url, Some((octets, bytes))).await?).await?;
        Ok(json!({"mediaType": media_type, "digest": digest, "size": bytes.len()}))
    }

    async fn send(&mut self, method: Method, url: Url, body: Option<(&'static str, &[u8])>) -> Result<Response> {
        let is_registry = url.origin() == self.reference.url("")?.origin();
        for may_log_in in [true, false] {
            let mut request = Request::new(method.clone(), url.clone());
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(MANIFEST));
            request
                .headers_mut()
                .extend(self.authorization.clone().filter(|_| is_registry).map(|value| (AUTHORIZATION, value)));
            if let Some((media_type, bytes)) = body {
                request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
                request.headers_mut().insert(reqwest::header::CONTENT_LENGTH, bytes.len().into());
                *request.body_mut() = Some(bytes.to_vec().into());
            }
            let response = transfer::send(self.machine, request).await?;
            if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
                return Ok(response);
            }
            match response
                .headers()
                .get(WWW_AUTHENTICATE)
                .filter(|_| may_log_in && response.url().origin() == url.origin() && is_registry)
            {
                Some(challenge) => self.authorization = self.authorize(challenge.to_str()?).await?,
                None => break,
            }
        }
        bail!(
            "the registry refused; check the name, or store USER:PASSWORD with `dsh auth {}`",
            self.reference.credential_name()
        )
    }

    async fn authorize(&self, challenge: &str) -> Result<Option<HeaderValue>> {
        let credentials = self.machine.credentials();
        let login = credentials.get(&self.reference.credential_name());
        let basic =
            login.map(|login| format!("Basic {}", STANDARD.encode(login.expose().trim())).try_into()).transpose()?;
        let Some(mut url) = token_url(challenge, self.scope.as_deref())? else { return Ok(basic) };
        url = transfer::check_url(url)?;
        ensure!(
            transfer::is_loopback(&self.reference.url("")?) || !transfer::is_loopback(&url),
            "the registry named a login on this machine"
        );
        let mut request = Request::new(Method::GET, url);
        request.headers_mut().extend(basic.map(|basic| (AUTHORIZATION, basic)));
        let Ok(granted) = transfer::body(transfer::send(self.machine, request).await?).await else { return Ok(None) };
        let granted: Value = serde_json::from_slice(&granted).context("the registry's token is not JSON")?;
        let token = granted["token"].as_str().or(granted["access_token"].as_str());
        Ok(token.map(|token| format!("Bearer {token}").try_into()).transpose()?)
    }
}

/// Returns the URL from which a `Bearer` challenge says to get a token.
fn token_url(challenge: &str, scope: Option<&str>) -> Result<Option<Url>> {
    let Some((_, fields)) = challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return Ok(None);
    };
    // Values are quoted, since a scope has commas.
    let parts: Vec<_> = fields.split('"').collect();
    let field =
        |name| parts.chunks_exact(2).find(|pair| pair[0].trim_matches([' ', ',', '=']) == name).map(|pair| pair[1]);
    let mut url = Url::parse(field("realm").context("the registry's challenge has no realm")?)?;
    let query = [("service", field("service")), ("scope", scope.or(field("scope")))];
    url.query_pairs_mut().extend_pairs(query.into_iter().filter_map(|(name, value)| Some((name, value?))));
    Ok(Some(url))
}

fn component_names(component: &[u8]) -> Result<Value> {
    use wasmparser::Payload;
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in wasmparser::Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|it| it.name.name))
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|it| it.name.name))
            }
            _ => {}
        }
    }
    Ok(json!({"imports": imports, "exports": exports}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_leads_to_its_token() {
        let url = token_url(r#"Bearer realm="https://a.test/token", service="r",scope="repository:x:pull,push""#, None);
        assert_eq!(url.unwrap().unwrap().as_str(), "https://a.test/token?service=r&scope=repository%3Ax%3Apull%2Cpush");
        assert_eq!(token_url(r#"Basic realm="r""#, None).unwrap(), None);
    }

    #[test]
    fn a_lookalike_host_gets_no_others_login() {
        let name = |host: &str| Reference::parse(&format!("{host}/x")).unwrap().credential_name();
        assert_eq!(name("ghcr.io"), "REGISTRY_SECRET_GHCR_IO");
        assert_ne!(name("registry.acme.com"), name("registry-acme.com"));
    }
}
