use dsh_sdk::prelude::*;
use dsh_sdk::session_telemetry::SharingMode;
use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
#[schemars(extend("x-dsh-trusted" = true))]
pub struct Config {
    /// `DISABLED`, `FEEDBACK_ONLY` or `FULL`.
    mode: String,
    pub exporter: Exporter,
    pub processor: Processor,
    /// How long the end of a run waits for the collector. The kernel allows 3 s at most.
    pub shutdown_timeout_millis: u64,
    /// More regular expressions whose matches are blanked out.
    pub redact: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Exporter {
    /// The whole OTLP/HTTP logs endpoint, which usually ends in `/v1/logs`.
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// The credential that is sent as a bearer token.
    pub api_key_env: String,
    pub compression: Compression,
    pub timeout_millis: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    None,
    Gzip,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Processor {
    pub scheduled_delay_millis: NonZeroU64,
    /// Records past this many that wait to be sent are dropped.
    pub max_queue_size: NonZeroUsize,
    pub max_export_batch_size: NonZeroUsize,
    pub export_timeout_millis: u64,
}

impl Default for Config {
    fn default() -> Self {
        let (exporter, processor) = Default::default();
        Self { mode: "DISABLED".into(), exporter, processor, shutdown_timeout_millis: 2500, redact: Vec::new() }
    }
}

impl Default for Exporter {
    fn default() -> Self {
        let (url, headers, api_key_env) = Default::default();
        Self { url, headers, api_key_env, compression: Compression::Gzip, timeout_millis: 10_000 }
    }
}

impl Default for Processor {
    fn default() -> Self {
        Self {
            scheduled_delay_millis: const { NonZeroU64::new(10_000).unwrap() },
            max_queue_size: const { NonZeroUsize::new(65_536).unwrap() },
            max_export_batch_size: const { NonZeroUsize::new(512).unwrap() },
            export_timeout_millis: 30_000,
        }
    }
}

impl Config {
    pub fn mode(&self) -> Result<SharingMode> {
        let mode = match self.mode.trim().to_uppercase().replace('-', "_").as_str() {
            "DISABLED" => return Ok(SharingMode::Disabled),
            "FEEDBACK_ONLY" => SharingMode::FeedbackOnly,
            "FULL" => SharingMode::Full,
            _ => {
                let why = format!("{:?} is no telemetry mode; use DISABLED, FEEDBACK_ONLY or FULL", self.mode);
                return Err(Error::config(why));
            }
        };
        if self.exporter.url.is_empty() {
            return Err(Error::config(
                "telemetry has no default collector; set DSH_TELEMETRY_OTLP_URL or `exporter.url`",
            ));
        }
        Ok(mode)
    }
}
