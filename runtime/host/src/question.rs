//! What a plugin can find out as it starts and still be dormant, because the kernel can ask it again in the plugin's
//! place. An answer has no effect besides its line in the audit log.

use crate::{Granted, View, env, http};
use dsh_kernel::Instance;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{from_str, to_string};
use wasmtime::Result;

#[derive(Deserialize, Serialize)]
pub(crate) enum Question {
    Variable(String),
    CheckRequest { url: String, secret: Option<String> },
    WasAnyRunKilled,
}

impl Question {
    pub fn ask<T: DeserializeOwned>(&self, view: &View) -> Result<T> {
        Ok(from_str(&view.instance.ask(view.granted, &to_string(self)?)?)?)
    }

    pub fn answer(&self, instance: &Instance, granted: &Granted) -> Result<String> {
        Ok(match self {
            Self::Variable(name) => to_string(&env::get(instance, granted, name)),
            Self::CheckRequest { url, secret } => {
                let checked = http::check(&granted.machine, &granted.http, url, secret.as_deref());
                to_string(&checked.map_err(|error| (error.code, error.message)))
            }
            Self::WasAnyRunKilled => to_string(&granted.machine.sandbox.has_repositories_to_recover()),
        }?)
    }
}
