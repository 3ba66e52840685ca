//! The probe's file operations. Paths are relative to the first preopen.

use crate::{Outcome, read, write};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};

pub fn run(words: &[&str]) -> Outcome {
    let preopens = get_directories();
    if words == ["preopens"] {
        return Ok(format!("{:?}", preopens.iter().map(|(_, name)| name).collect::<Vec<_>>()));
    }
    let (root, _) = preopens.first().ok_or("no preopen")?;
    let follow = PathFlags::SYMLINK_FOLLOW;
    let open = |path| root.open_at(follow, path, OpenFlags::empty(), DescriptorFlags::READ);
    match *words {
        ["read", path] => return read(&open(path)?.read_via_stream(0)?),
        ["read-in", folder, path] => {
            let file = open(folder)?.open_at(follow, path, OpenFlags::empty(), DescriptorFlags::READ)?;
            return read(&file.read_via_stream(0)?);
        }
        ["size", path] => return Ok(root.stat_at(follow, path)?.size.to_string()),
        ["list", path] => {
            let (entries, mut names) = (open(path)?.read_directory()?, Vec::new());
            while let Some(entry) = entries.read_directory_entry()? {
                names.push(entry.name);
            }
            names.sort();
            return Ok(names.join(" "));
        }
        ["write", path, text] => {
            let file = root.open_at(follow, path, OpenFlags::CREATE | OpenFlags::TRUNCATE, DescriptorFlags::WRITE)?;
            write(&file.write_via_stream(0)?, text)?;
        }
        ["cut-while-reading", path] => open(path)?.set_size(0)?,
        ["mkdir", path] => root.create_directory_at(path)?,
        ["remove", path] => root.unlink_file_at(path)?,
        ["rename", from, to] => root.rename_at(from, root, to)?,
        ["link", from, to] => root.link_at(PathFlags::empty(), from, root, to)?,
        ["symlink", target, path] => root.symlink_at(target, path)?,
        _ => return Err("unknown words".into()),
    }
    Ok("done".into())
}
