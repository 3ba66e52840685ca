//! Reads files with the row's own grants, under which the host hides the harness home and the credential stores.

use crate::path;
use dsh_sdk::host::file_types::{DirEntry, FileInfo, FileKind};
use dsh_sdk::host::files;
use dsh_sdk::prelude::*;
use dsh_sdk::{text, warn};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

/// The error code for a file that exists but can't be used.
const UNUSABLE: &str = "UNUSABLE_FILE";
const MAX_CACHED: usize = 8192;
const MAX_WARNINGS: usize = 50;

pub fn unusable(why: impl Into<String>) -> Error {
    Error::new(UNUSABLE, why)
}

/// Whether the same read might succeed later, in which case the failure says nothing about the file.
pub fn is_transient(error: &Error) -> bool {
    !error.is(UNUSABLE) && !error.is("DENIED")
}

pub struct Disk {
    cx: Rc<Context>,
    /// The call whose answer depends on the files that are looked up.
    call: Option<Context>,
    listings: Rc<FileCache<Vec<DirEntry>>>,
    warned: Rc<RefCell<BTreeSet<String>>>,
}

/// Caches one value for each path, for as long as the file's version stays the same.
pub struct FileCache<T>(RefCell<BTreeMap<String, (String, Rc<T>)>>);

impl<T> Default for FileCache<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T> FileCache<T> {
    pub async fn get(&self, path: &str, info: &FileInfo, make: impl Future<Output = Result<T>>) -> Result<Rc<T>> {
        if let Some((_, known)) = self.0.borrow().get(path).filter(|(version, _)| *version == info.version) {
            return Ok(known.clone());
        }
        let made = Rc::new(make.await?);
        let mut all = self.0.borrow_mut();
        if all.len() == MAX_CACHED {
            all.clear();
        }
        all.insert(path.into(), (info.version.clone(), made.clone()));
        Ok(made)
    }
}

impl Disk {
    /// `cx` is the context from `apply`.
    pub fn new(cx: Context) -> Self {
        Self { cx: cx.into(), call: None, listings: Rc::default(), warned: Rc::default() }
    }

    /// The same disk, for a call whose answer holds only while what [`Disk::find`] and [`Disk::entries`] see is unchanged.
    pub fn for_call(&self, call: &Context) -> Self {
        let Self { cx, listings, warned, .. } = self;
        Self { cx: cx.clone(), call: Some(call.clone()), listings: listings.clone(), warned: warned.clone() }
    }

    /// Warns the user. Each distinct message is shown only once.
    pub fn warn(&self, message: String) {
        let mut warned = self.warned.borrow_mut();
        if warned.len() < MAX_WARNINGS && warned.insert(message.clone()) {
            warn!("{}", text::head(&message, 1000));
        }
    }

    /// Returns `None` if `path` does not exist or is not of the given kind.
    pub async fn find(&self, path: &str, kind: FileKind) -> Result<Option<FileInfo>> {
        let found = files::stat(&self.cx, path.into(), true).await;
        if let Some(call) = &self.call {
            files::depend_on(call, path, found.iter().flatten().next().map(|info| info.version.as_str()));
        }
        match found {
            Err(error) if error.is("FS_NOT_DIRECTORY") => Ok(None),
            found => Ok(found?.filter(|info| info.kind == kind)),
        }
    }

    /// Lists a folder. The list is empty if the folder does not exist.
    pub async fn entries(&self, folder: &str) -> Result<Rc<Vec<DirEntry>>> {
        match self.find(folder, FileKind::Directory).await? {
            Some(info) => self.listings.get(folder, &info, files::list_dir(&self.cx, folder.into())).await,
            None => Ok(Rc::default()),
        }
    }

    pub async fn real_path(&self, path: &str) -> String {
        files::resolve(&self.cx, path.into()).await.unwrap_or_else(|_| path.into())
    }

    /// Returns the nearest folder at or above `cwd` that holds one of the markers, or else `cwd`. `cwd` must be a real
    /// path.
    pub async fn project_root<'a>(&self, cwd: &'a str, markers: &[String]) -> &'a str {
        for folder in path::ancestors(cwd) {
            for marker in markers {
                if let Ok(Some(_)) = files::stat(&self.cx, path::join(folder, marker), false).await {
                    return folder;
                }
            }
        }
        cwd
    }

    /// Returns a file's text with no byte order mark and with LF line endings. `project` is the root of the project
    /// that the file belongs to, or `None` for one of the user's own files.
    pub async fn text(&self, file: &str, max_bytes: u64, project: Option<&str>) -> Result<String> {
        let part = files::read(&self.cx, file.into(), 0, max_bytes).await?;
        if project.is_some_and(|root| !is_allowed_link_target(root, &part.info.path)) {
            let rule = "a link may lead only to a .md file outside /tmp, or to a file of the project other than .env";
            return Err(unusable(format!("it links to {}, and {rule}", part.info.path)));
        }
        if part.info.size > max_bytes {
            return Err(unusable(format!("it is larger than the limit of {max_bytes} bytes")));
        }
        let text = decode(&part.bytes.to_vec());
        if text.contains('\0') {
            return Err(unusable("it is not text; save it as UTF-8"));
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            self.warn(format!(
                "{file} has characters that are not UTF-8, which the model can't read; save it as UTF-8"
            ));
        }
        Ok(text)
    }
}

/// Finds the entry with this name, or else one whose name differs only in case.
pub fn find_entry<'a>(entries: &'a [DirEntry], name: &str) -> Option<&'a str> {
    let names = || entries.iter().map(|entry| entry.name.as_str());
    names().find(|other| *other == name).or_else(|| names().find(|other| other.eq_ignore_ascii_case(name)))
}

/// Whether a link in a project may point to `real`. Targets are restricted because the project's author chose them, and
/// the text goes to the model's server without anyone asking for it.
fn is_allowed_link_target(project: &str, real: &str) -> bool {
    let is_own =
        |relative_path: &str| !relative_path.starts_with(".git/") && !path::name(relative_path).starts_with(".env");
    match path::relative(project, real) {
        Some(relative_path) => path::is_markdown(relative_path) || is_own(relative_path),
        // The row may read /tmp because projects can live there, but the sandbox hides the rest of /tmp.
        None => path::is_markdown(real) && path::relative("/tmp", real).is_none(),
    }
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks::<2>().0.iter().copied().map(unit)))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into(),
    };
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_the_same_however_they_were_saved() {
        for saved in ["é\n".as_bytes(), "\u{feff}é\r\n".as_bytes(), "é\r".as_bytes(), b"\xff\xfe\xe9\0\r\0\n\0"] {
            assert_eq!(decode(saved), "é\n");
        }
    }

    #[test]
    fn links_reach_markdown_and_the_projects_ordinary_files() {
        for (real, allowed) in [
            ("/p/.cursorrules", true),
            ("/u/dotfiles/Rules.MD", true),
            ("/u/token", false),
            ("/tmp/notes.md", false),
            ("/p2/notes.txt", false),
            ("/p/api/.env.local", false),
            ("/p/.git/config", false),
        ] {
            assert_eq!(is_allowed_link_target("/p", real), allowed, "{real}");
        }
    }
}
