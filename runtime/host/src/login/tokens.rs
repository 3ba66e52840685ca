//! Gives requests the token of a stored login, and keeps that token fresh.

use super::challenge::Challenge;
use super::client::refusal;
use super::failed;
use super::store::{Record, Tokens};
use crate::Machine;
use crate::http::Redactor;
use dsh_config::Credentials;
use dsh_kernel::Error;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use url::Url;

/// The code of a refusal that asking again won't change.
const REFUSED: &str = "LOGIN_REFUSED";
const RENEW_EARLY_SECONDS: u64 = 60;
const REVOKE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_SCOPES: usize = 200;

/// The place of a login in the credentials file. It may be empty.
#[derive(Clone)]
pub struct Login {
    pub(super) machine: Arc<Machine>,
    pub(super) name: String,
    pub(super) key: String,
}

impl Login {
    /// The origin is a part of the key, so a token can't be sent anywhere else.
    pub fn new(machine: Arc<Machine>, name: &str, url: &Url) -> Self {
        let digest = blake3::hash(format!("{} {name}", url.origin().ascii_serialization()).as_bytes());
        Self { machine, name: name.into(), key: format!("oauth/login-{:.32}", digest.to_hex().as_str()) }
    }

    pub async fn token(&self) -> Result<Option<String>, Error> {
        let Some(Record { tokens, .. }) = self.read()? else { return Ok(None) };
        if tokens.renew_at.is_none_or(|time| now() < time) {
            return Ok(Some(tokens.access));
        }
        // The old token may still be good. If it is not, its refusal leads to another try, which reports the cause.
        Ok(self.renew(&tokens.access).await.ok().flatten().or(Some(tokens.access)))
    }

    /// Returns a token other than `stale`, unless only a new login can give one.
    pub async fn renew(&self, stale: &str) -> Result<Option<String>, Error> {
        let (this, stale) = (self.clone(), stale.to_owned());
        // A task of its own can't be cancelled between using up the refresh token and storing the next.
        tokio::spawn(async move { this.refresh(&stale).await }).await.map_err(|_| Error::aborted())?
    }

    async fn refresh(&self, stale: &str) -> Result<Option<String>, Error> {
        let _lock = self.lock().await?;
        let Some(mut record) = self.read()? else { return Ok(None) };
        if record.tokens.access != stale {
            return Ok(Some(record.tokens.access));
        }
        let Some(refresh) = record.tokens.refresh.clone() else { return Ok(None) };
        match self.request_tokens(&record, &[("grant_type", "refresh_token"), ("refresh_token", &refresh)]).await {
            Ok(tokens) => record.tokens = Tokens { refresh: tokens.refresh.or(Some(refresh)), ..tokens },
            Err(error) if error.code == REFUSED => return Ok(None),
            Err(error) => return Err(failed(format!("can't renew the login {}: {}", self.name, error.message))),
        }
        self.write(Some(&record)).await.map(|_| Some(record.tokens.access))
    }

    pub(super) async fn request_tokens(&self, record: &Record, fields: &[(&str, &str)]) -> Result<Tokens, Error> {
        let fields = [fields, &[("resource", &record.resource)]].concat();
        let request = record.client.request(record.reach.admit(&record.token_endpoint)?, &fields)?;
        let (status, body) = record.reach.json(&self.machine, request).await?;
        let Some(access) = body["access_token"].as_str().filter(|token| !token.is_empty()) else {
            let secrets = [&record.tokens.refresh, &record.client.secret].into_iter().flatten().map(String::as_str);
            let why = Redactor::new(secrets).text(refusal(status, &body).as_bytes());
            let is_passing = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
            let code = if is_passing { "TRANSPORT" } else { REFUSED };
            return Err(Error::new(code, format!("{:?} gave no token ({why})", record.issuer)));
        };
        // Some servers write the number as a string.
        let lifetime = body["expires_in"].to_string().trim_matches('"').parse::<u64>().ok();
        Ok(Tokens {
            access: access.into(),
            refresh: body["refresh_token"].as_str().map(String::from),
            renew_at: lifetime.map(|seconds| now().saturating_add(seconds - RENEW_EARLY_SECONDS.min(seconds / 2))),
        })
    }

    /// If a refusal names scopes that the token lacks, the next login asks for them too.
    pub async fn note_demanded_scopes(&self, headers: &HeaderMap) -> Result<(), Error> {
        let Challenge { error, scope, .. } = Challenge::of(headers);
        let Some(demanded) = scope.filter(|_| error.as_deref() == Some("insufficient_scope")) else { return Ok(()) };
        let _lock = self.lock().await?;
        let Some(mut record) = self.read()? else { return Ok(()) };
        let is_new = |scope: &String| !record.scopes.contains(scope);
        let new: Vec<_> = demanded.split_whitespace().map(String::from).filter(is_new).collect();
        if new.is_empty() || record.scopes.len() + new.len() > MAX_SCOPES {
            return Ok(());
        }
        record.scopes.extend(new);
        self.write(Some(&record)).await.map(drop)
    }

    /// The server is asked to revoke the tokens (RFC 7009). They are forgotten whether or not it does.
    pub(super) async fn remove(&self) -> Result<bool, Error> {
        let _lock = self.lock().await?;
        let (record, was_stored) = (self.read(), self.write(None).await?);
        if let Ok(Some(Record { revocation_endpoint: Some(endpoint), tokens, client, reach, .. })) = record
            && let Ok(endpoint) = reach.admit(&endpoint)
        {
            let request = client.request(endpoint, &[("token", tokens.refresh.as_ref().unwrap_or(&tokens.access))])?;
            _ = tokio::time::timeout(REVOKE_TIMEOUT, reach.send(&self.machine, request)).await;
        }
        Ok(was_stored)
    }

    /// The secret of a client that the user registered. Its name is fixed, so that a plugin can't have another sent.
    pub(super) fn client_secret(&self) -> Result<Option<String>, Error> {
        let name = format!("OAUTH_SECRET_{}", self.name.to_uppercase().replace('-', "_"));
        let credentials = Credentials::load(&self.machine.environment).map_err(|error| failed(error.to_string()))?;
        Ok(credentials.get(&name).map(|secret| secret.expose().trim().into()))
    }
}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
