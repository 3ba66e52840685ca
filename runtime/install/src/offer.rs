//! A fetched plugin or bundle, checked against a profile: what it is, and what it asks for.

use crate::bundle::{self, Bundle};
use crate::glossary::{self, POLICY};
use crate::{Artifact, Grant, Location};
use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_host::{Host, Machine};
use dsh_kernel::{Capabilities, Kernel, Outline, Plugin, Row, Settings, Source};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::Arc;

/// More than a user can weigh.
const MAX_GRANTS: usize = 64;
const MAX_GRANT_BYTES: usize = 512;

/// The profile that a plugin would join.
pub struct Neighbours<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a Arc<Machine>,
    /// By the id of the row.
    pub plugins: Vec<(String, Arc<Plugin>)>,
}

pub struct Offer {
    /// Of its row, or the name of the bundle.
    pub id: String,
    pub location: Location,
    pub artifact: Artifact,
    pub(crate) bundle: Option<Bundle>,
    /// Empty for a bundle whose patch does more than add rows of its own components.
    pub(crate) parts: Vec<Part>,
}

/// One row.
pub(crate) struct Part {
    pub id: String,
    pub plugin: Arc<Plugin>,
    pub outline: Outline,
    pub grants: Vec<Grant>,
    pub notes: Vec<String>,
    /// Services that nothing in the profile provides.
    lacking: Vec<String>,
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
    grants.iter().any(|grant| glossary::explain(grant).risks.contains(&POLICY))
}

impl Offer {
    /// Compiles its components, and checks that their types fit the profile's. None of their code runs.
    pub fn of(location: Location, id: Option<String>, artifact: Artifact, profile: &Neighbours) -> Result<Self> {
        let bundle = artifact.is_bundle().then(|| Bundle::read(&artifact.bytes)).transpose()?;
        ensure!(
            bundle.as_ref().zip(id.as_ref()).is_none_or(|(bundle, id)| bundle.name == *id),
            "a bundle keeps its own name"
        );
        let id = bundle.as_ref().map(|bundle| bundle.name.clone()).or(id).unwrap_or_else(|| location.stem());
        let rows = match &bundle {
            Some(bundle) => plain_rows(bundle).unwrap_or_default(),
            None => vec![(id.clone(), &artifact.bytes[..], None)],
        };
        let mut loaded = Vec::new();
        for (id, bytes, grants) in rows {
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
        let parts = loaded.into_iter().map(|(plugin, id, grants)| Part::of(&id, plugin, grants, &all).context(id));
        let offer = Self { parts: parts.collect::<Result<_>>()?, id, location, artifact, bundle };
        let asked = offer.asked();
        let is_brief =
            asked.len() <= MAX_GRANTS && asked.iter().all(|grant| grant.to_string().len() <= MAX_GRANT_BYTES);
        ensure!(is_brief, "it asks for more than the limit of {MAX_GRANTS} grants of {MAX_GRANT_BYTES} bytes");
        Ok(offer)
    }

    pub fn is_bundle(&self) -> bool {
        self.bundle.is_some()
    }

    pub fn row_ids(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.id.as_str())
    }

    pub fn asked(&self) -> Vec<Grant> {
        if self.parts.is_empty() {
            return vec![Grant::new(Grant::PATCH, true)];
        }
        Grant::split(&Grant::join(self.parts.iter().flat_map(|part| &part.grants))).unwrap_or_default()
    }

    /// Whether each row would start, if a lone plugin were given `grants`.
    pub fn check(&self, grants: &[Grant], profile: &Neighbours) -> Result<()> {
        for Part { id, plugin, lacking, grants: own, .. } in &self.parts {
            if let Some(service) = lacking.first() {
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

type RowBytes<'a> = (String, &'a [u8], Option<Map<String, Value>>);

fn plain_rows(bundle: &Bundle) -> Option<Vec<RowBytes<'_>>> {
    let patches = Vec::<PlainPatch>::deserialize(dsh_config::parse_yaml(&bundle.patch, "its patch").ok()?).ok()?;
    let component = |name: &str| {
        let path = bundle::inner_path(&bundle.patch_path.with_file_name(name)).filter(|_| name.ends_with(".wasm"))?;
        bundle.files.get(&path).map(Vec::as_slice)
    };
    let rows = patches.into_iter().flat_map(|patch| patch.insert);
    rows.map(|row| Some((row.id, component(&row.name)?, Some(row.grants)))).collect()
}

impl Part {
    fn of(
        id: &str,
        plugin: Arc<Plugin>,
        written: Option<Map<String, Value>>,
        all: &[(String, Arc<Plugin>)],
    ) -> Result<Self> {
        let others = || all.iter().filter(|(other, _)| other != id);
        others().try_for_each(|(other, theirs)| plugin.check_against(other, theirs)).map_err(|why| anyhow!(why))?;
        let outline = plugin.outline(others().map(|(_, plugin)| plugin));
        let provider = |service: &String| others().find(|(_, theirs)| theirs.provides().any(|given| given == service));
        let lacking: Vec<_> = outline.needs.iter().filter(|service| provider(service).is_none()).cloned().collect();
        let mut notes: Vec<_> =
            lacking.iter().map(|service| format!("no row of the profile provides {service}")).collect();
        let taken = outline.provides.iter().filter_map(|service| Some((service, &provider(service)?.0)));
        notes.extend(
            taken.map(|(service, row)| format!("it can't start until you disable {row}, which provides {service}")),
        );
        let grants = written.map_or_else(|| inferred(&plugin, &outline), |written| Grant::split(&written))?;
        notes.extend(is_policy(&grants).then(|| "it is a policy, so a run ends if it keeps failing".into()));
        Ok(Self { id: id.into(), plugin, outline, grants, notes, lacking })
    }
}

/// What its manifest asks for, and what its type shows that it can't load without.
fn inferred(plugin: &Plugin, outline: &Outline) -> Result<Vec<Grant>> {
    let each = |key, names: &[String]| Vec::from_iter(names.iter().map(|name| Grant::new(key, name.as_str())));
    let mut grants = match &plugin.manifest.grants {
        Some(declared) => Grant::split(declared)?,
        None => {
            let sent =
                Vec::from_iter(outline.dispatches.iter().filter(|event| !outline.listens.contains(event)).cloned());
            [each("listen", &outline.listens), each("dispatch", &sent)].concat()
        }
    };
    grants.extend([each("call", &outline.closed), each("provide", &outline.provides)].concat());
    grants.extend(outline.mounts_children.then(|| Grant::new("mount", true)));
    Grant::split(&Grant::join(&grants))
}
