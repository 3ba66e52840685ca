//! Keeps a component file up to date with its core module. Contents decide, since a restored cache or a shared target
//! folder makes modification times unreliable.

use crate::componentize;
use anyhow::Result;
use std::fs;
use std::path::Path;

/// The code and the library versions that do the packing. A change to either packs everything again.
const PACKER: &str = concat!(include_str!("component.rs"), include_str!("../Cargo.toml"));

/// Packs `module` into `component`, unless the receipt beside the component shows that this was done already.
pub fn repack(module: &Path, component: &Path) -> Result<()> {
    let (module, receipt) = (fs::read(module)?, component.with_extension("receipt"));
    let is_current = fs::read(component)
        .is_ok_and(|packed| fs::read_to_string(&receipt).is_ok_and(|kept| kept == receipt_for(&module, &packed)));
    if is_current {
        return Ok(());
    }
    let (packed, staged) = (componentize(&module)?, component.with_extension("new"));
    fs::write(&staged, &packed)?;
    fs::rename(staged, component)?;
    Ok(fs::write(receipt, receipt_for(&module, &packed))?)
}

fn receipt_for(module: &[u8], component: &[u8]) -> String {
    [PACKER.as_bytes(), module, component].map(|part| blake3::hash(part).to_string()).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;
    use std::time::SystemTime;
    use wasm_encoder::{MemorySection, MemoryType, Module};

    fn module(pages: u64) -> Vec<u8> {
        let memory = MemoryType { minimum: pages, maximum: None, memory64: false, shared: false, page_size_log2: None };
        let mut module = Module::new();
        module.section(MemorySection::new().memory(memory));
        module.finish()
    }

    #[test]
    fn contents_decide_whether_a_module_is_packed_again() {
        let folder = tempfile::tempdir().unwrap();
        let [source, component] = ["module.wasm", "component.wasm"].map(|name| folder.path().join(name));
        let pack = |pages, modified| {
            fs::write(&source, module(pages)).unwrap();
            File::open(&source).unwrap().set_modified(modified).unwrap();
            repack(&source, &component).unwrap();
            assert_eq!(fs::read(&component).unwrap(), componentize(&module(pages)).unwrap());
            component.metadata().unwrap().ino()
        };
        let first = pack(1, SystemTime::UNIX_EPOCH);
        assert_eq!(pack(1, SystemTime::now()), first, "a newer file with the same contents is left alone");
        assert_ne!(pack(2, SystemTime::UNIX_EPOCH), first, "an older file with other contents is packed");

        fs::write(&component, "damaged").unwrap();
        pack(2, SystemTime::UNIX_EPOCH);
    }
}
