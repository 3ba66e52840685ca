//! A login as a record of the credentials file.

use super::client::Client;
use super::reach::Reach;
use super::{Login, failed};
use crate::keys;
use dsh_config::Credentials;
use dsh_kernel::Error;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::fs::File;

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// For a person who reads the file.
    pub name: String,
    pub resource: String,
    pub issuer: String,
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub reach: Reach,
    pub client: Client,
    /// What the next login asks for: the scopes of this one, and those that the resource has demanded since.
    pub scopes: Vec<String>,
    pub tokens: Tokens,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// When to renew the access token, in seconds since the Unix epoch.
    pub renew_at: Option<u64>,
}

impl Login {
    /// Reads the file each time, since another dsh may have logged in, logged out or renewed the tokens.
    pub(super) fn read(&self) -> Result<Option<Record>, Error> {
        let payload = Credentials::grant(&self.machine.environment, &self.key).map_err(|it| failed(it.to_string()))?;
        // The parser's own message could repeat a token.
        let damaged = |_| failed(format!("the stored login {} is damaged; log in again", self.name));
        payload.map(|payload| serde_json::from_value(payload).map_err(damaged)).transpose()
    }

    /// Returns false if there was nothing to remove. Hold the lock from before the record was read.
    pub(super) async fn write(&self, record: Option<&Record>) -> Result<bool, Error> {
        let (this, payload) = (self.clone(), record.map(|record| json!(record)));
        blocking(move || keys::change_grant(&this.machine.environment, &this.key, payload)).await
    }

    /// A refresh token may work only once, so all of the user's runs take turns.
    pub(super) async fn lock(&self) -> Result<File, Error> {
        let machine = self.machine.clone();
        blocking(move || {
            let file = File::create(keys::private_home(&machine.environment)?.join(".logins.lock"))?;
            Ok(file.lock().map(|()| file)?)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await.map_err(|_| Error::aborted())?;
    done.map_err(|error| failed(format!("can't store the login: {error:#}")))
}
