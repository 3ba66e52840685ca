//! Fills a private cache from the user's own, mostly with links, so that what the user has downloaded works offline.

use std::collections::HashSet;
use std::fs::{self, DirEntry, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::settings;
use crate::{Choice, FolderIndex, Rules};

/// Tools rewrite small files, such as locks and indexes, in place. So those are copied.
const MAX_COPIED_BYTES: u64 = 4096;
const NEVER_REWRITTEN: [&str; 6] = ["crate", "jar", "mod", "pom", "sha1", "zip"];
/// How many folders of a project are searched for the file that says that it uses a tool.
const MAX_PROJECT_FOLDERS: usize = 500;

pub(super) const WHOLE: usize = usize::MAX;

/// What a private folder takes from the user's.
pub(super) struct Seed {
    pub from: PathBuf,
    /// Relative to the folder that commands can write.
    pub to: PathBuf,
    /// Settings files, which are copied without their secrets.
    pub settings: &'static [&'static str],
    /// Trees, each with the number of levels that become real folders. A deeper folder is linked, and so read-only.
    pub trees: &'static [(&'static str, usize)],
    /// The trees are large, so they are taken only for a project with one of these files. If this is empty, for any.
    pub manifests: &'static [&'static str],
}

impl Seed {
    /// Adds what is missing. Commands may have planted links in `writable`, and none that leads out of it is followed.
    /// `replaced` are the real paths of the settings that are hidden only for their secrets.
    pub fn install(
        &self,
        writable: &Path,
        workspace: Option<&Path>,
        rules: &Rules,
        replaced: &[PathBuf],
    ) -> io::Result<()> {
        let writable = Dir::open_ambient_dir(writable, cap_std::ambient_authority())?;
        let inside = Path::new(".").join(&self.to);
        writable.create_dir_all(&inside)?;
        let to = writable.open_dir(inside)?;
        for name in self.settings {
            let real = rules.resolve(&self.from.join(name))?;
            let is_allowed = rules.check_read(&real).is_ok() || replaced.contains(&real);
            let _ = to.remove_file(name);
            if let Some(text) = is_allowed.then(|| settings::read_text(&real)).flatten() {
                let text = without_local_repository(&settings::without_secrets(name.as_ref(), &text));
                create(&to, name.as_ref())?.write_all(text.as_bytes())?;
            }
        }
        if self.manifests.is_empty() || workspace.is_some_and(|workspace| has_any(workspace, self.manifests)) {
            for (name, levels) in self.trees {
                let from = rules.resolve(&self.from.join(name))?;
                if from.is_dir() && rules.check_read(&from).is_ok() {
                    to.create_dir_all(name)?;
                    mirror(&from, &to.open_dir(name)?, *levels, rules)?;
                }
            }
        }
        Ok(())
    }
}

/// Maven's settings can name a repository, which would be read-only.
fn without_local_repository(text: &str) -> String {
    let parts = text
        .split_once("<localRepository>")
        .and_then(|(before, rest)| Some((before, rest.split_once("</localRepository>")?.1)));
    parts.map_or(text.into(), |(before, after)| before.to_owned() + &without_local_repository(after))
}

fn has_any(workspace: &Path, names: &[&str]) -> bool {
    let choose = |path: &Path, _| match path.file_name().and_then(|name| name.to_str()) {
        Some(name) if names.contains(&name) => Choice::Take,
        Some(name) if !name.starts_with('.') && name != "node_modules" => Choice::Enter,
        _ => Choice::Skip,
    };
    workspace.ancestors().any(|folder| names.iter().any(|name| folder.join(name).exists()))
        || !FolderIndex::default().search(workspace, MAX_PROJECT_FOLDERS, choose).is_empty()
}

fn mirror(from: &Path, to: &Dir, levels: usize, rules: &Rules) -> io::Result<()> {
    let present: HashSet<_> = to.entries()?.flatten().map(|entry| entry.file_name()).collect();
    for entry in fs::read_dir(from)?.flatten() {
        let (name, path, is_folder) = (entry.file_name(), entry.path(), entry.file_type()?.is_dir());
        let add = || match is_folder {
            true if levels > 1 => {
                to.create_dir_all(&name).and_then(|()| mirror(&path, &to.open_dir(&name)?, levels - 1, rules))
            }
            // A tool keeps its locks in such a folder, and has to make its own.
            true if name.as_encoded_bytes().starts_with(b".") => Ok(()),
            false if is_rewritten(&entry) => copy(&path, to, name.as_ref()),
            _ => to.symlink_contents(&path, &name),
        };
        let is_wanted = (is_folder && levels > 1 || !present.contains(&name)) && rules.check_read(&path).is_ok();
        if let Some(Err(error)) = is_wanted.then(add) {
            tracing::debug!("a private cache lacks {}: {error}", path.display());
        }
    }
    Ok(())
}

fn is_rewritten(entry: &DirEntry) -> bool {
    let path = entry.path();
    let ending = path.extension().and_then(|ending| ending.to_str()).unwrap_or_default();
    let is_small = |file: fs::Metadata| file.is_file() && (file.len() <= MAX_COPIED_BYTES || ending == "db");
    !NEVER_REWRITTEN.contains(&ending) && entry.metadata().is_ok_and(is_small)
}

fn copy(from: &Path, to: &Dir, name: &Path) -> io::Result<()> {
    let (mut source, mut copy) = (File::open(from)?, create(to, name)?);
    let copied = io::copy(&mut source, &mut copy).and_then(|_| copy.set_permissions(source.metadata()?.permissions()));
    // Half a file would count as present from now on.
    copied.inspect_err(|_| _ = to.remove_file(name))
}

fn create(folder: &Dir, name: &Path) -> io::Result<File> {
    Ok(folder.open_with(name, OpenOptions::new().write(true).create_new(true))?.into_std())
}
