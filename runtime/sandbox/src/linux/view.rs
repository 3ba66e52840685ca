//! One call's view of the file system: the zones, as mounts.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::mount::MountAttrFlags;
use rustix::thread::UnshareFlags;

use super::devices::{DEV, SHARED_MEMORY};
use super::mount::{self, NO_DEVICES, READ_ONLY};
use super::namespaces::unshare;
use crate::error::During;
use crate::paths::Access;
use crate::wire::Plan;

pub(super) const TMP: &str = "/tmp";

/// NixOS reaches all its programs through these links in the hidden `/run`.
const KEPT_LINKS: [&str; 2] = ["/run/current-system", "/run/opengl-driver"];

/// A mount that waits to be attached.
struct Layer {
    /// As commands see it.
    path: PathBuf,
    tree: OwnedFd,
    /// It lies in a hidden folder, so its mount point has to be made.
    covered: bool,
    /// It stays writable until the mount points of later layers have been made in it.
    seal_last: bool,
}

impl Layer {
    fn attach(&self) -> rustix::io::Result<()> {
        let Self { path, tree, covered, .. } = self;
        mount::attach(
            tree,
            if *covered { mount::mount_point(path, mount::is_dir(tree)?)? } else { mount::locate(path)? },
        )
    }
}

pub(super) fn assemble(plan: &Plan, host_dev: &OwnedFd) -> io::Result<()> {
    // Copied first, while all is still visible and writable.
    let mut layers = Vec::new();
    for zone in plan.zones.iter().skip(1) {
        layers.extend(layer(plan, &zone.path, zone.access, host_dev).during(zone.path.display())?);
    }
    layers.sort_by(|a, b| a.path.cmp(&b.path));
    let links: Vec<(&str, PathBuf)> =
        KEPT_LINKS.into_iter().filter_map(|link| Some((link, Path::new(link).read_link().ok()?))).collect();

    unshare(UnshareFlags::NEWNS).during("creating the call's mount namespace")?;
    // A root in the host's /dev/shm is out of reach until its layer is attached.
    let (late_pins, pins): (Vec<_>, Vec<_>) = plan.pins.iter().map(Path::new).partition(|path| path.starts_with(DEV));
    pins.into_iter().try_for_each(pin)?;
    restrict_base(plan).during("making the file system read-only")?;
    for layer in &layers {
        layer.attach().during(format_args!("mounting {}", layer.path.display()))?;
    }
    late_pins.into_iter().try_for_each(pin)?;
    for (link, target) in links {
        // Fails where /run is a root, and the link is still there.
        let _ = symlink(target, link);
    }
    layers.iter().filter(|layer| layer.seal_last).try_for_each(|layer| mount::restrict(&layer.tree, READ_ONLY))?;
    if !plan.writes {
        mount::restrict(mount::locate(SHARED_MEMORY)?, READ_ONLY)?;
    }
    Ok(())
}

/// The mount that sets a zone apart from what is around it, if it needs one.
fn layer(plan: &Plan, path: &Path, access: Access, host_dev: &OwnedFd) -> io::Result<Option<Layer>> {
    let on_host = |path: &Path| match path.strip_prefix(DEV) {
        Ok(beneath) => mount::if_present(mount::locate_at(host_dev, &Path::new(".").join(beneath))),
        Err(_) => mount::if_present(mount::locate(path)),
    };
    let copy = |place: OwnedFd, attributes: MountAttrFlags| -> io::Result<OwnedFd> {
        let tree = mount::copy(place)?;
        mount::restrict_tree(&tree, attributes | NO_DEVICES)?;
        Ok(tree)
    };
    let temp = plan.tmp.as_deref().map(Path::new);
    if let Some(temp) = temp.filter(|_| path == Path::new(TMP)) {
        let tree = copy(on_host(temp)?.ok_or(io::ErrorKind::NotFound).during("the temp folder")?, NO_DEVICES)?;
        return Ok(Some(Layer { path: path.into(), tree, covered: false, seal_last: !plan.writes }));
    }
    let around = plan.zones.around(path);
    let needed = match (access, around) {
        (Access::Hidden(_), Access::Hidden(_)) | (Access::Read(_), Access::Read(_)) => false,
        // The holder has replaced /dev, and the temp folder appears at /tmp alone.
        _ => path != Path::new(DEV) && Some(path) != temp,
    };
    let Some(place) = needed.then(|| on_host(path)).transpose()?.flatten() else { return Ok(None) };
    let (tree, seal_last) = match access {
        Access::Write => (copy(place, NO_DEVICES)?, false),
        Access::Read(_) => (copy(place, READ_ONLY)?, false),
        // An empty folder that cannot be listed, or a device that cannot be opened: both say "Permission denied".
        Access::Hidden(_) if mount::is_dir(&place)? => (mount::fresh("tmpfs", &[("mode", "111")])?, true),
        Access::Hidden(_) => (copy(mount::locate("/dev/null")?, READ_ONLY)?, false),
    };
    let path = temp.and_then(|temp| path.strip_prefix(temp).ok()).map_or(path.into(), |rest| Path::new(TMP).join(rest));
    Ok(Some(Layer { path, tree, covered: matches!(around, Access::Hidden(_)), seal_last }))
}

/// What has a mount on it anywhere in the namespace cannot be renamed or removed. This mount ends up beneath the
/// root's own, so commands meet no boundary there that would fail a rename across it.
fn pin(path: &Path) -> io::Result<()> {
    mount::if_present(mount::locate(path))
        .and_then(|place| place.map_or(Ok(()), |place| mount::attach(mount::copy(&place)?, &place)))
        .during(format_args!("pinning {}", path.display()))
}

fn restrict_base(plan: &Plan) -> io::Result<()> {
    let root = Path::new("/");
    let attributes = if plan.zones.at(root).access == Access::Write { NO_DEVICES } else { NO_DEVICES | READ_ONLY };
    mount::restrict_tree(mount::locate(root)?, attributes)?;
    let dev = mount::locate(DEV)?;
    mount::restrict_tree(&dev, READ_ONLY)?;
    mount::relax_tree(&dev, NO_DEVICES)?;
    mount::relax_tree(mount::locate(SHARED_MEMORY)?, READ_ONLY)
}
