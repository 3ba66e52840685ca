//! A fetched plugin or bundle, checked against a profile: what it is, and what it asks for.

use crate::bundle::{self, Bundle};
use crate::explain::{POLICY, explain};
use crate::{Artifact, Grant, Location};
use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_host::{Host, Machine};
use dsh_kernel::{Capabilities, Kernel, Plugin, Row, Settings, Source, Summary};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::Arc;

/// A user can't review more grants than this.
pub(crate) const MAX_GRANTS: usize = 64;
pub(crate) const MAX_GRANT_BYTES: usize = 512;

/// The profile that a plugin would join.
pub struct TargetProfile<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a Arc<Machine>,
    /// The profile's plugins, each with the id of its row.
    pub plugins: Vec<(String, Arc<Plugin>)>,
}

pub struct Candidate {
    /// The id of the plugin's row, or the name of the bundle.
    pub id: String,
    pub location: Location,
    pub artifact: Artifact,
    pub(crate) bundle: Option<Bundle>,
    /// The list is empty for a bundle whose patch does more than add rows of its own components.
    pub(crate) rows: Vec<CandidateRow>,
}

/// A row that the candidate would add.
pub(crate) struct CandidateRow {
    pub id: String,
    pub plugin: Arc<Plugin>,
    pub summary: Summary,
    pub grants: Vec<Grant>,
    pub notes: Vec<String>,
    /// Services that nothing in the profile provides.
    missing_services: Vec<String>,
    /// Whether another row provides one of its services.
    is_replacement: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainPatch {
    insert: Vec<PlainRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainRow {
    id: String,
    name: String,
    #[serde(default)]
    grants: Map<String, Value>,
    #[serde(rename = "config")]
    _config: Option<Value>,
    #[serde(rename = "optional")]
    _optional: Option<bool>,
}

pub(crate) fn is_plain_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub(crate) fn is_policy(grants: &[Grant]) -> bool {
    grants.iter().any(|grant| explain(grant).risks.contains(&POLICY))
}

impl Candidate {
    /// Compiles the artifact's components, and checks that their types fit the profile's. None of their code runs.
    pub fn load(location: Location, id: Option<String>, artifact: Artifact, profile: &TargetProfile) -> Result<Self> {
        let bundle = artifact.is_bundle().then(|| Bundle::read(&artifact.bytes)).transpose()?;
        ensure!(
            bundle.as_ref().zip(id.as_ref()).is_none_or(|(bundle, id)| bundle.name == *id),
            "a bundle keeps its own name"
        );
        let id = bundle.as_ref().map(|bundle| bundle.name.clone()).or(id).unwrap_or_else(|| location.stem());
        let sources = match &bundle {
            Some(bundle) => plain_rows(bundle).unwrap_or_default(),
            None => vec![(id.clone(), &artifact.bytes[..], None)],
        };
        let mut loaded = Vec::new();
        for (id, bytes, grants) in sources {
            ensure!(
                is_plain_name(&id),
                "{id:?} can't be a row's id; use up to 64 of A-Z, a-z, 0-9, . _ and - (see --id)"
            );
            let source = Source::of_bytes(bytes.to_vec(), "it");
            let plugin = source.and_then(|source| profile.kernel.load(&source, || eprintln!("Compiling {id}, once")));
            loaded.push((plugin.map_err(|why| anyhow!("{id}: {why}"))?, id, grants));
        }
        let others = profile.plugins.iter().filter(|(other, _)| loaded.iter().all(|(_, id, _)| id != other));
        let all: Vec<_> =
            others.cloned().chain(loaded.iter().map(|(plugin, id, _)| (id.clone(), plugin.clone()))).collect();
        let rows =
            loaded.into_iter().map(|(plugin, id, grants)| CandidateRow::new(&id, plugin, grants, &all).context(id));
        let candidate = Self { rows: rows.collect::<Result<_>>()?, id, location, artifact, bundle };
        let requested = candidate.requested_grants();
        let is_within_limits =
            requested.len() <= MAX_GRANTS && requested.iter().all(|grant| grant.to_string().len() <= MAX_GRANT_BYTES);
        ensure!(is_within_limits, "it asks for more than the limit of {MAX_GRANTS} grants of {MAX_GRANT_BYTES} bytes");
        Ok(candidate)
    }

    pub fn is_bundle(&self) -> bool {
        self.bundle.is_some()
    }

    pub fn row_ids(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(|row| row.id.as_str())
    }

    /// Whether it is to replace a row, and so can't start until the user has disabled that.
    pub fn waits_for_a_row(&self) -> bool {
        self.rows.iter().any(|row| row.is_replacement)
    }

    pub fn requested_grants(&self) -> Vec<Grant> {
        if self.rows.is_empty() {
            return vec![Grant::new(Grant::PATCH, true)];
        }
        Grant::split(&Grant::join(self.rows.iter().flat_map(|row| &row.grants))).unwrap_or_default()
    }

    pub(crate) fn has_config(&self) -> bool {
        let mut schemas = self.rows.iter().filter_map(|row| row.plugin.manifest.config.as_ref());
        schemas.any(|schema| schema["properties"].as_object().is_some_and(|fields| !fields.is_empty()))
    }

    /// Checks that each row would start. A single plugin gets `grants`, and the rows of a bundle get their own.
    pub fn check(&self, grants: &[Grant], profile: &TargetProfile) -> Result<()> {
        for CandidateRow { id, plugin, missing_services, grants: own, .. } in &self.rows {
            if let Some(service) = missing_services.first() {
                bail!("{id} needs the service `{service}`, which no row of the profile provides; add a provider first");
            }
            let settings =
                Settings { grants: Grant::join(if self.is_bundle() { own } else { grants }), ..Settings::default() };
            let row = Row::new(id, plugin.clone(), settings.clone());
            let checked =
                profile.kernel.check_grants(&row, &settings, profile.plugins.iter().map(|(_, plugin)| plugin));
            let admitted = checked.and_then(|()| Host(profile.machine.clone()).admit(&row, &[], &settings.grants));
            admitted.map_err(|why| {
                anyhow!("{id}: {}", why.replace("add to the row", "give it these with --grant KEY=VALUE"))
            })?;
        }
        Ok(())
    }
}

/// A row's id, the bytes of its component, and the grants that a bundle's patch gives it.
type RowSource<'a> = (String, &'a [u8], Option<Map<String, Value>>);

/// Returns the bundle's rows, or `None` if its patch does more than add rows of its own components.
fn plain_rows(bundle: &Bundle) -> Option<Vec<RowSource<'_>>> {
    let patches = Vec::<PlainPatch>::deserialize(dsh_config::parse_yaml(&bundle.patch, "its patch").ok()?).ok()?;
    let component = |name: &str| {
        let path = bundle::inner_path(&bundle.patch_path.with_file_name(name)).filter(|_| name.ends_with(".wasm"))?;
        bundle.files.get(&path).map(Vec::as_slice)
    };
    let rows = patches.into_iter().flat_map(|patch| patch.insert);
    rows.map(|row| Some((row.id, component(&row.name)?, Some(row.grants)))).collect()
}

impl CandidateRow {
    fn new(
        id: &str,
        plugin: Arc<Plugin>,
        written: Option<Map<String, Value>>,
        all: &[(String, Arc<Plugin>)],
    ) -> Result<Self> {
        let others = || all.iter().filter(|(other, _)| other != id);
        others().try_for_each(|(other, theirs)| plugin.check_against(other, theirs)).map_err(|why| anyhow!(why))?;
        let summary = plugin.summary(others().map(|(_, plugin)| plugin));
        let provider = |service: &String| others().find(|(_, theirs)| theirs.provides().any(|given| given == service));
        let missing_services: Vec<_> =
            summary.needs.iter().filter(|service| provider(service).is_none()).cloned().collect();
        let mut notes: Vec<_> =
            missing_services.iter().map(|service| format!("no row of the profile provides {service}")).collect();
        let taken = summary.provides.iter().filter_map(|service| Some((service, &provider(service)?.0)));
        notes.extend(
            taken.map(|(service, row)| format!("it can't start until you disable {row}, which provides {service}")),
        );
        let is_replacement = summary.provides.iter().any(|service| provider(service).is_some());
        let grants = written.map_or_else(|| inferred_grants(&plugin, &summary), |written| Grant::split(&written))?;
        notes.extend(is_policy(&grants).then(|| "it is a policy, so a run ends if it keeps failing".into()));
        Ok(Self { id: id.into(), plugin, summary, grants, notes, missing_services, is_replacement })
    }
}

/// Returns the grants that the plugin's manifest requests, and those that its type shows it can't load without.
fn inferred_grants(plugin: &Plugin, summary: &Summary) -> Result<Vec<Grant>> {
    let each = |key, names: &[String]| Vec::from_iter(names.iter().map(|name| Grant::new(key, name.as_str())));
    let mut grants = match &plugin.manifest.grants {
        Some(declared) => Grant::split(declared)?,
        None => {
            let sent =
                Vec::from_iter(summary.dispatches.iter().filter(|event| !summary.listens.contains(event)).cloned());
            [each("listen", &summary.listens), each("dispatch", &sent)].concat()
        }
    };
    grants.extend([each("call", &summary.closed), each("provide", &summary.provides)].concat());
    grants.extend(summary.mounts_children.then(|| Grant::new("mount", true)));
    Grant::split(&Grant::join(&grants))
}
