//! Symlink resolution for paths that need not exist.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::direct::is_direct;

/// The number of symlinks after which Linux gives up.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub(crate) struct Resolved {
    pub real: PathBuf,
    /// The real location of each symlink on the way.
    pub links: Vec<PathBuf>,
}

/// Resolves a path against the host's file system. Returns `None` for a relative path or a symlink loop.
pub(crate) fn resolve(path: &Path) -> Option<Resolved> {
    let is_direct = is_direct(path);
    resolve_with(path, |step| if is_direct { None } else { step.read_link().ok() }).ok()
}

/// Resolves many paths as of one moment. They mostly share their folders, and it looks at each only once.
#[derive(Default)]
pub(super) struct Resolver(RefCell<HashMap<OsString, Option<PathBuf>>>);

impl Resolver {
    pub fn resolve(&self, path: &Path) -> Option<Resolved> {
        let targets = &mut *self.0.borrow_mut();
        let link_at = |step: &Path| match targets.get(step.as_os_str()) {
            Some(target) => target.clone(),
            None => targets.entry(step.into()).or_insert(step.read_link().ok()).clone(),
        };
        resolve_with(path, link_at).ok()
    }

    /// Resolves a path that may be relative to the working directory, so that its protection does not lapse.
    pub fn resolve_absolute(&self, path: &Path) -> Option<Resolved> {
        self.resolve(&std::path::absolute(path).ok()?)
    }
}

/// Resolves an absolute path, asking `link_at` for the target of each step that may be a symlink.
pub(crate) fn resolve_with(path: &Path, mut link_at: impl FnMut(&Path) -> Option<PathBuf>) -> io::Result<Resolved> {
    if !path.is_absolute() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path is not absolute"));
    }
    let mut resolved = Resolved { real: PathBuf::with_capacity(path.as_os_str().len()), links: Vec::new() };
    let mut pending: Vec<Cow<OsStr>> = path.iter().rev().map(Cow::Borrowed).collect();
    while let Some(name) = pending.pop() {
        let name = &*name;
        if name == ".." {
            resolved.real.pop();
        } else if name == "/" {
            // An absolute path replaces the whole buffer.
            resolved.real.push(name);
        } else if name != "." {
            resolved.real.push(name);
            if let Some(target) = link_at(&resolved.real) {
                if resolved.links.len() == MAX_LINKS {
                    return Err(rustix::io::Errno::LOOP.into());
                }
                resolved.links.push(resolved.real.clone());
                resolved.real.pop();
                pending.extend(target.iter().rev().map(|name| Cow::Owned(name.into())));
            }
        }
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link_at(path: &Path) -> Option<PathBuf> {
        let links = [("/a/abs", "/x/y"), ("/a/rel", "../b/./c"), ("/a/chain", "abs/z"), ("/loop", "/loop")];
        links.iter().find(|(at, _)| path == Path::new(at)).map(|(_, target)| target.into())
    }

    #[test]
    fn follows_links_as_the_kernel_does() {
        for (path, real) in [
            ("/", "/"),
            ("/../a//b/./", "/a/b"),
            ("/a/abs/new", "/x/y/new"),
            ("/a/abs/..", "/x"),
            ("/a/rel", "/b/c"),
            ("/a/chain", "/x/y/z"),
        ] {
            assert_eq!(resolve_with(Path::new(path), link_at).unwrap().real.as_os_str(), real, "{path}");
        }
    }

    #[test]
    fn reports_each_link() {
        let links = resolve_with(Path::new("/a/chain"), link_at).unwrap().links;
        assert_eq!(links, [Path::new("/a/chain"), Path::new("/a/abs")]);
    }

    #[test]
    fn the_shortcut_for_paths_without_links_changes_no_result() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("folder")).unwrap();
        std::fs::write(root.join("file"), "").unwrap();
        for (link, target) in [("link", "folder"), ("dangling", "missing/x"), ("folder/link", "../file")] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let names = ["folder", "file", "link", "dangling", "missing", "..", ".", ""];
        for path in names.iter().flat_map(|a| names.iter().flat_map(move |b| names.map(|c| format!("./{a}/{b}/{c}")))) {
            let path = root.join(path);
            let (quick, stepwise) =
                (resolve(&path).unwrap(), resolve_with(&path, |step| step.read_link().ok()).unwrap());
            assert_eq!((quick.real, quick.links), (stepwise.real, stepwise.links), "{}", path.display());
        }
    }

    #[test]
    fn refuses_loops_and_relative_paths() {
        assert!(resolve_with(Path::new("/loop/a"), link_at).is_err());
        assert!(resolve_with(Path::new("a"), link_at).is_err());
    }
}
