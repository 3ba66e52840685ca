//! Assembles the WIT that a project builds against, from dsh's packages and the project's own.

use crate::{Project, embedded};
use anyhow::{Result, bail};
use semver::Version;
use std::fs;
use std::path::{Path, PathBuf};
use wit_parser::{PackageId, Resolve};

/// The version of each of dsh's packages, by names such as `dsh:kernel`.
pub struct Versions(Vec<(String, Version)>);

impl Versions {
    fn of(files: &[(String, String)]) -> Self {
        let declared = |text: &str| {
            let declaration = text.lines().find_map(|line| line.strip_prefix("package "))?.split(';').next()?;
            let (name, version) = declaration.split_once('@')?;
            Some((name.to_string(), version.parse().ok()?))
        };
        Self(files.iter().filter_map(|(_, text)| declared(text)).collect())
    }

    /// Rewrites each name such as `dsh:kernel/types@1.0.0` to the later, compatible version that is in use.
    ///
    /// WIT resolves only exact versions, so without this every release would break the projects that name one.
    pub fn upgrade(&self, text: &str) -> String {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-:/@.%".contains(c);
        let upgraded = text.split_inclusive(|c| !is_in_name(c)).map(|piece| {
            // The dot before the braces of a `use` is not part of the version.
            let name = piece.trim_end_matches(|c| !is_in_name(c) || c == '.');
            self.upgrade_name(name).map_or(piece.into(), |upgraded| upgraded + &piece[name.len()..])
        });
        upgraded.collect()
    }

    fn upgrade_name(&self, name: &str) -> Option<String> {
        let (path, named) = name.split_once('@')?;
        let (package, named) = (path.split_once('/')?.0.replace('%', ""), Version::parse(named).ok()?);
        let (_, current) = self.0.iter().find(|(name, _)| *name == package)?;
        (named.major == current.major && named < *current).then(|| format!("{path}@{current}"))
    }
}

/// Writes all the packages to `.dsh/wit/deps`, and returns `.dsh/wit`.
///
/// dsh's packages come from the binary, unless the project has a copy in `wit/dsh` to build for another release.
pub fn unpack(project: &Project) -> Result<(PathBuf, Versions)> {
    let folder = project.scratch().join("wit");
    let mut wanted = read_packages(project, "wit/dsh")?;
    if wanted.is_empty() {
        wanted.extend(embedded::files("wit/deps").map(|(name, text)| (name.into(), text.into())));
    }
    let versions = Versions::of(&wanted);
    let own = read_packages(project, "wit")?;
    wanted.extend(own.iter().map(|(name, text)| (format!("own.{name}"), versions.upgrade(text))));
    for stale in fs::read_dir(folder.join("deps")).into_iter().flatten().flatten() {
        if !wanted.iter().any(|(name, _)| stale.file_name() == **name) {
            fs::remove_file(stale.path())?;
        }
    }
    wanted.iter().try_for_each(|(name, text)| embedded::refresh(&folder.join("deps").join(name), text))?;
    embedded::refresh(&folder.join("package.wit"), "package dsh-project:project;\n")?;
    Ok((folder, versions))
}

/// The name and the text of each WIT file in one of the project's folders. Each file is a whole package.
fn read_packages(project: &Project, folder: &str) -> Result<Vec<(String, String)>> {
    let read = |path: PathBuf| {
        let text = dsh_config::read_text(&path)?.unwrap_or_default();
        Ok((path.file_name().unwrap_or_default().display().to_string(), text))
    };
    project.files_in(folder, "wit").into_iter().map(read).collect()
}

pub fn parse(folder: &Path) -> Result<(Resolve, PackageId)> {
    let mut resolve = Resolve::default();
    match resolve.push_dir(folder) {
        Ok((package, _)) => Ok((resolve, package)),
        Err(error) => bail!("{}", resolve.render_error(&error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_earlier_compatible_versions_of_dsh_packages_are_upgraded() {
        let versions = Versions::of(&[("a.wit".into(), "/// Text.\r\npackage dsh:kernel@1.10.0;\r\n".into())]);
        for (text, upgraded) in [
            ("  use dsh:kernel/types@1.0.0.{error};\r\n", "  use dsh:kernel/types@1.10.0.{error};\r\n"),
            ("use dsh:kernel/types@1.9.0 as é;", "use dsh:kernel/types@1.10.0 as é;"),
            ("import %dsh:kernel/%wait@1.0.0;", "import %dsh:kernel/%wait@1.10.0;"),
            ("dsh:kernel/wait@1.0.0", "dsh:kernel/wait@1.10.0"),
        ] {
            assert_eq!(versions.upgrade(text), upgraded);
        }
        for text in [
            "use dsh:kernel/types@1.11.0.{error};",
            "use dsh:kernel/types@0.9.0.{error};",
            "use dsh:mine/types@1.0.0.{error};",
            "use not-dsh:kernel/types@1.0.0.{error};",
            "package dsh:kernel@1.0.0; @since(version = 1.0.0)",
        ] {
            assert_eq!(versions.upgrade(text), text);
        }
    }
}
