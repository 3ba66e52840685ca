//! Builds a call's view of the file system by turning the zones into mounts.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::mount::MountAttrFlags;
use rustix::thread::UnshareFlags;

use super::devices::{DEV, SHARED_MEMORY};
use super::mount::{self, NO_DEVICES, Place, READ_ONLY};
use super::namespaces::unshare;
use super::ruleset::NAME_SERVICE;
use super::sources::Sources;
use crate::error::Context;
use crate::paths::Access;
use crate::wire::Plan;

pub(super) const TMP: &str = "/tmp";

/// NixOS reaches all its programs through these links in the hidden `/run`.
const KEPT_LINKS: [&str; 2] = ["/run/current-system", "/run/opengl-driver"];

/// A mount that waits to be attached.
struct Layer {
    /// The mount point, as commands see it.
    path: PathBuf,
    tree: OwnedFd,
    /// Whether the path lies in a hidden folder, so that its mount point has to be created.
    covered: bool,
    /// Whether the mount becomes read-only at the end, once the mount points of later layers have been created in it.
    read_only_last: bool,
}

impl Layer {
    fn attach(&self) -> rustix::io::Result<()> {
        let Self { path, tree, covered, .. } = self;
        mount::attach(tree, if *covered { mount::mount_point(path, mount::is_dir(tree)?)? } else { mount::open(path)? })
    }
}

/// All that a view depends on, apart from its plan.
pub(super) struct Assembled {
    pub sources: Sources,
    pub links: Vec<(&'static str, PathBuf)>,
    /// Each layer's mount point, as commands see it, and what they find there.
    pub mounts: Vec<(PathBuf, Place)>,
}

/// Moves the calling thread into a new view.
pub(super) fn assemble(plan: &Plan, host_dev: &OwnedFd) -> io::Result<Assembled> {
    // The layers are copied first, while everything is still visible and writable.
    let (mut layers, mut sources) = (Vec::new(), Sources::default());
    for zone in plan.zones.iter().skip(1) {
        let on_host = |path: &Path| sources.open(path, host_dev);
        layers.extend(layer(plan, &zone.path, zone.access, on_host).context(zone.path.display())?);
    }
    layers.sort_by(|a, b| a.path.cmp(&b.path));
    let links = kept_links();
    // Landlock's rule is for the file, which the service makes anew when it restarts.
    _ = sources.open(NAME_SERVICE.as_ref(), host_dev);

    unshare(UnshareFlags::NEWNS).context("creating the call's mount namespace")?;
    // A root in the host's /dev/shm is out of reach until its layer is attached.
    let (late_pins, pins): (Vec<_>, Vec<_>) = plan.pins.iter().map(Path::new).partition(|path| path.starts_with(DEV));
    pins.into_iter().try_for_each(|path| pin(path, &mut sources))?;
    restrict_base(plan).context("making the file system read-only")?;
    for layer in &layers {
        layer.attach().context(format_args!("mounting {}", layer.path.display()))?;
    }
    late_pins.into_iter().try_for_each(|path| pin(path, &mut sources))?;
    for (link, target) in &links {
        // This fails when /run is a root, but then the link is still there.
        let _ = symlink(target, link);
    }
    layers.iter().filter(|layer| layer.read_only_last).try_for_each(|layer| mount::restrict(&layer.tree, READ_ONLY))?;
    if !plan.writes {
        mount::restrict(mount::open(SHARED_MEMORY)?, READ_ONLY)?;
    }
    let mounts = layers.into_iter().map(|Layer { path, tree, .. }| Ok((path, mount::place_of(tree)?)));
    Ok(Assembled { sources, links, mounts: mounts.collect::<io::Result<_>>()? })
}

pub(super) fn kept_links() -> Vec<(&'static str, PathBuf)> {
    KEPT_LINKS.into_iter().filter_map(|link| Some((link, Path::new(link).read_link().ok()?))).collect()
}

/// Returns the mount that gives a zone different access from its parent, if it needs one.
fn layer(
    plan: &Plan,
    path: &Path,
    access: Access,
    mut on_host: impl FnMut(&Path) -> rustix::io::Result<Option<OwnedFd>>,
) -> io::Result<Option<Layer>> {
    let copy = |target: OwnedFd, attributes: MountAttrFlags| -> io::Result<OwnedFd> {
        let tree = mount::copy(target)?;
        mount::restrict_tree(&tree, attributes | NO_DEVICES)?;
        Ok(tree)
    };
    let temp = plan.tmp.as_deref().map(Path::new);
    if let Some(temp) = temp.filter(|_| path == Path::new(TMP)) {
        let tree = copy(on_host(temp)?.ok_or(io::ErrorKind::NotFound).context("the temp folder")?, NO_DEVICES)?;
        return Ok(Some(Layer { path: path.into(), tree, covered: false, read_only_last: !plan.writes }));
    }
    let outer = plan.zones.parent_access(path);
    let needed = match (access, outer) {
        (Access::Hidden(_), Access::Hidden(_)) | (Access::Read(_), Access::Read(_)) => false,
        // The fork server has replaced /dev, and the temp folder appears only at /tmp.
        _ => path != Path::new(DEV) && Some(path) != temp,
    };
    let Some(target) = needed.then(|| on_host(path)).transpose()?.flatten() else { return Ok(None) };
    let (tree, read_only_last) = match access {
        Access::Write => (copy(target, NO_DEVICES)?, false),
        Access::Read(_) => (copy(target, READ_ONLY)?, false),
        // A hidden path becomes an empty folder that cannot be listed, or a device that cannot be opened. Both fail
        // with "Permission denied".
        Access::Hidden(_) if mount::is_dir(&target)? => (mount::create("tmpfs", &[("mode", "111")])?, true),
        Access::Hidden(_) => {
            let shown = match plan.stand_ins.iter().find(|(hidden, _)| hidden == path) {
                Some((_, stand_in)) => on_host(stand_in.as_ref())?.ok_or(io::ErrorKind::NotFound)?,
                None => mount::open("/dev/null")?,
            };
            (copy(shown, READ_ONLY)?, false)
        }
    };
    let path = temp.and_then(|temp| path.strip_prefix(temp).ok()).map_or(path.into(), |rest| Path::new(TMP).join(rest));
    Ok(Some(Layer { path, tree, covered: matches!(outer, Access::Hidden(_)), read_only_last }))
}

/// Mounts `path` on itself, because a path with a mount on it anywhere in the namespace cannot be renamed or removed.
/// This mount ends up beneath the root's own, so commands meet no boundary there that would fail a rename across it.
fn pin(path: &Path, sources: &mut Sources) -> io::Result<()> {
    let pinned = mount::if_present(mount::open(path)).and_then(|target| {
        sources.note(path, target.as_ref())?;
        target.map_or(Ok(()), |target| mount::attach(mount::copy(&target)?, &target))
    });
    pinned.context(format_args!("pinning {}", path.display()))
}

fn restrict_base(plan: &Plan) -> io::Result<()> {
    let root = Path::new("/");
    let attributes = if plan.zones.at(root).access == Access::Write { NO_DEVICES } else { NO_DEVICES | READ_ONLY };
    mount::restrict_tree(mount::open(root)?, attributes)?;
    let dev = mount::open(DEV)?;
    mount::restrict_tree(&dev, READ_ONLY)?;
    mount::relax_tree(&dev, NO_DEVICES)?;
    mount::relax_tree(mount::open(SHARED_MEMORY)?, READ_ONLY)
}
