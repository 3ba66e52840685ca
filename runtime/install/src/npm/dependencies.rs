//! Chooses and fetches a package's dependencies, laid out as Node expects.

use super::imports::{CODE_EXTENSIONS, specifiers};
use super::manifest::{self, MANIFEST, split_specifier, split_version};
use super::package::{Package, Release, manifest_in};
use super::registry::{Registry, satisfies};
use super::support::{SCOPE, SUPPORT};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

const MAX_PACKAGES: usize = 1000;

struct Need {
    range: String,
    /// A package that is not declared may be imported only by code that never runs.
    is_required: bool,
}

fn is_for_browser(name: &str) -> bool {
    ["react", "react-dom"].contains(&name)
        || name.strip_prefix(SCOPE).is_some_and(|name| name.starts_with("dsh-client"))
}

/// What the package in `folder` needs. Optional dependencies are left out, since they are nearly always native code.
fn needs(package: &Package, folder: &Path) -> Result<BTreeMap<String, Need>> {
    let read = manifest_in(&package.files, folder)?;
    let is_needed = |name: &str| read["peerDependenciesMeta"][name]["optional"] != true && !name.starts_with(SCOPE);
    let peers = manifest::ranges(&read, "peerDependencies").filter(|(name, _)| is_needed(name));
    let declared = peers
        .chain(manifest::ranges(&read, "dependencies"))
        .filter(|(name, _)| read["optionalDependencies"][name].is_null());
    let mut needs: BTreeMap<_, _> =
        declared.map(|(name, range)| (name.to_string(), Need { range: range.into(), is_required: true })).collect();

    // The reference supplies its own packages, so plugins list many that they don't import, and import some unlisted.
    let is_code = |path: &Path| {
        let name = path.to_string_lossy();
        !name.contains("node_modules/")
            && !name.ends_with(".d.ts")
            && name.rsplit('.').next().is_some_and(|it| CODE_EXTENSIONS.contains(&it))
    };
    let code = package.files.iter().filter(|(path, _)| path.strip_prefix(folder).is_ok_and(is_code));
    for text in code.map(|(_, bytes)| String::from_utf8_lossy(bytes)) {
        for line in text.lines().filter(|line| line.contains(SCOPE)) {
            let names = specifiers(line).filter_map(|(specifier, _)| split_specifier(specifier)).map(|(name, _)| name);
            for name in names.filter(|name| name.starts_with(SCOPE) && read["name"] != *name) {
                let range = read["peerDependencies"][name].as_str().unwrap_or("*").into();
                needs.entry(name.into()).or_insert(Need { range, is_required: false });
            }
        }
    }
    needs.retain(|name, _| !SUPPORT.embeds(name) && !is_for_browser(name));
    Ok(needs)
}

async fn find(registry: &mut Registry<'_>, name: &str, need: &Need) -> Result<Release> {
    let is_supplied = name.starts_with(SCOPE) && (!need.is_required || need.range.starts_with("workspace:"));
    if is_supplied && let Ok(release) = registry.find(name, &SUPPORT.reference).await {
        return Ok(release);
    }
    let (name, range) = need.range.strip_prefix("npm:").map_or((name, need.range.as_str()), split_version);
    ensure!(!range.contains([':', '/']), "it comes from {range:?}, and dsh takes dependencies only from a registry");
    registry.find(name, range).await
}

/// Adds the dependencies to the package. Each goes into the package's own `node_modules`, unless another version of it
/// is in the way.
pub async fn resolve(package: &mut Package, registry: &mut Registry<'_>) -> Result<()> {
    let mut unvisited = VecDeque::from([PathBuf::new()]);
    while let Some(folder) = unvisited.pop_front() {
        for (name, need) in needs(package, &folder)? {
            ensure!(manifest::is_package_name(&name), "its dependency {name:?} has no valid name");
            let place = |base: &Path| base.join("node_modules").join(&name);
            let nearest = folder.ancestors().map(place).find(|place| package.files.contains_key(&place.join(MANIFEST)));
            let range = need.range.strip_prefix("npm:").map_or(need.range.as_str(), |spec| split_version(spec).1);
            let fits = |place: &PathBuf| {
                // What came in the package's own archive is taken as it is.
                let release = package.versions.dependencies.get(place);
                release.is_none_or(|release| !need.is_required || satisfies(&release.version, range))
            };
            if nearest.as_ref().is_some_and(fits) || name == package.versions.name {
                continue;
            }
            let context = || format!("can't get its dependency {name}@{}", need.range);
            let release = match find(registry, &name, &need).await {
                Err(_) if !need.is_required => continue,
                found => found.with_context(context)?,
            };
            let is_there = |place: &PathBuf| package.versions.dependencies[place].integrity == release.integrity;
            if nearest.as_ref().is_some_and(is_there) {
                continue;
            }
            ensure!(package.versions.dependencies.len() < MAX_PACKAGES, "it has more than {MAX_PACKAGES} dependencies");
            let target = place(if nearest.is_some() { &folder } else { "".as_ref() });
            let files = registry.download(&release).await.with_context(context)?;
            package.add(target.clone(), release, files)?;
            unvisited.push_back(target);
        }
    }
    Ok(())
}
