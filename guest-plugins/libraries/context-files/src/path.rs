//! Operations on absolute, normalised paths that are held as strings.

pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn parent(path: &str) -> Option<&str> {
    let (parent, _) = path.rsplit_once('/').filter(|_| path != "/")?;
    Some(if parent.is_empty() { "/" } else { parent })
}

/// Yields `path` itself, and then each folder above it.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| parent(path))
}

/// Returns `path` relative to `folder`, if it is that folder or lies beneath it.
pub fn relative<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub fn is_markdown(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("md"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_end_at_a_slash() {
        assert_eq!(Vec::from_iter(ancestors("/a/b c")), ["/a/b c", "/a", "/"]);
        assert_eq!(["/a", "/a/b/c", "/ab"].map(|path| relative("/a", path)), [Some(""), Some("b/c"), None]);
        assert_eq!((relative("/", "/a"), relative("/", "/"), join("/", "a").as_str()), (Some("a"), Some(""), "/a"));
    }
}
