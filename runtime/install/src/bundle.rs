//! A bundle: a `package.json` that names a patch, and the components that the patch mounts.

use crate::artifact::MAX_MEGABYTES;
use anyhow::{Context, Result, bail, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

const MAX_FILES: usize = 1000;
const MANIFEST: &str = "package.json";

pub struct Bundle {
    pub name: String,
    pub description: Option<String>,
    pub patch_path: PathBuf,
    pub patch: String,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

/// Packs a folder into an archive, without its hidden files. The same files always give the same bytes.
pub fn pack(folder: &Path) -> Result<Vec<u8>> {
    ensure!(folder.join(MANIFEST).is_file(), "it is a folder with neither a plugin.yml nor a bundle's {MANIFEST}");
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    archive.mode(tar::HeaderMode::Deterministic);
    let (mut unvisited, mut count, mut size) = (vec![PathBuf::new()], 0, 0);
    while let Some(name) = unvisited.pop() {
        let metadata = folder.join(&name).symlink_metadata()?;
        (count, size) = (count + 1, size + metadata.len() as usize);
        check_size(count, MAX_FILES, size)?;
        if metadata.is_file() {
            archive.append_path_with_name(folder.join(&name), Path::new("package").join(&name))?;
            continue;
        }
        ensure!(metadata.is_dir() || count == 1, "{} is a link or a device; a bundle holds only files", name.display());
        let mut children: Vec<_> = folder.join(&name).read_dir()?.flatten().map(|entry| entry.file_name()).collect();
        children.sort();
        unvisited.extend(
            children.iter().filter(|child| !child.to_string_lossy().starts_with('.')).map(|child| name.join(child)),
        );
    }
    Ok(archive.into_inner()?.finish()?)
}

pub fn check_size(files: usize, max_files: usize, bytes: usize) -> Result<()> {
    ensure!(
        files <= max_files && bytes <= MAX_MEGABYTES << 20,
        "a bundle may hold {max_files} files and {MAX_MEGABYTES} MB"
    );
    Ok(())
}

/// Returns `path` without its `.` parts, or `None` if it leads out of the bundle.
pub fn inner_path(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}

pub fn unpack(bytes: &[u8], max_files: usize) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    // The tar reader reads a long file name before we can check anything, so the stream has its own size limit.
    let mut archive = tar::Archive::new(GzDecoder::new(bytes).take(2 * (MAX_MEGABYTES << 20) as u64));
    let (mut files, mut size, damaged) = (BTreeMap::new(), 0, "the archive is damaged or cut; get it again");
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry.context(damaged)?;
        size = (entry.size() as usize).saturating_add(size);
        check_size(count + 1, max_files, size)?;
        let (kind, path) = (entry.header().entry_type(), entry.path()?.into_owned());
        match inner_path(&path) {
            Some(path) if kind.is_file() => {
                _ = entry.read_to_end(files.entry(path).insert_entry(Vec::new()).into_mut()).context(damaged)?
            }
            Some(_) if kind.is_dir() || kind.is_pax_global_extensions() => {}
            _ => bail!("{} is a link or leads out of the bundle; a bundle holds only its own files", path.display()),
        }
    }
    // The checksum is at the end of the gzip stream, so the rest must be read too.
    std::io::copy(&mut archive.into_inner(), &mut std::io::sink()).context(damaged)?;
    let manifest = files.keys().filter(|path| path.ends_with(MANIFEST)).min_by_key(|path| path.iter().count());
    let root =
        manifest.and_then(|path| path.parent()).with_context(|| format!("the archive has no {MANIFEST}"))?.to_owned();
    Ok(files.into_iter().filter_map(|(path, bytes)| Some((path.strip_prefix(&root).ok()?.into(), bytes))).collect())
}

impl Bundle {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let files = unpack(bytes, MAX_FILES)?;
        let text = |path: &Path| {
            let bytes = files.get(path).with_context(|| format!("the bundle has no {}", path.display()))?;
            let text = std::str::from_utf8(bytes).with_context(|| format!("{} is not UTF-8", path.display()))?;
            anyhow::Ok(text.trim_start_matches('\u{feff}').to_string())
        };
        let manifest: Value = serde_json::from_str(&text(MANIFEST.as_ref())?).context(MANIFEST)?;
        let patch_path =
            manifest.pointer("/dsh/bundle/patch").and_then(Value::as_str).and_then(|path| inner_path(path.as_ref()));
        let patch_path =
            patch_path.context("this package is not a bundle: dsh.bundle.patch must name a patch file in it")?;
        let name = manifest["name"].as_str().unwrap_or_default();
        let parts = name.strip_prefix('@').and_then(|scoped| scoped.split_once('/')).map_or([name; 2], Into::into);
        ensure!(
            parts.into_iter().all(crate::candidate::is_plain_name) && !name.starts_with("@deepseek-ai/"),
            "{name:?} can't be a bundle's name; use NAME or @SCOPE/NAME, with a scope of your own"
        );
        let description = manifest["description"].as_str().map(String::from);
        Ok(Self { name: name.into(), description, patch: text(&patch_path)?, patch_path, files })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn archive(name: &str, kind: tar::EntryType, size: u64) -> Vec<u8> {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        archive.append(&header, &[][..]).unwrap();
        archive.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn an_archive_holds_only_its_own_files() {
        let whole = archive("a", tar::EntryType::Regular, 0);
        for (bytes, cause) in [
            (archive("../a", tar::EntryType::Regular, 0), "leads out"),
            (archive("/a", tar::EntryType::Regular, 0), "leads out"),
            (archive("a", tar::EntryType::Symlink, 0), "is a link"),
            (archive("a", tar::EntryType::Regular, 1 << 30), "128 MB"),
            (whole[..whole.len() - 4].to_vec(), "damaged or cut"),
            (whole, "has no package.json"),
        ] {
            assert!(unpack(&bytes, MAX_FILES).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
