//! A temp folder, and with it a process namespace, for one program alone, so that no other command can read its
//! environment.

use crate::Machine;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) struct PrivateTemp {
    machine: Arc<Machine>,
    pub temp: PathBuf,
}

impl PrivateTemp {
    pub fn new(machine: Arc<Machine>) -> std::io::Result<Self> {
        Ok(Self { temp: machine.sandbox.new_temp()?, machine })
    }
}

impl Drop for PrivateTemp {
    fn drop(&mut self) {
        let (machine, temp) = (self.machine.clone(), std::mem::take(&mut self.temp));
        // Without a runtime the run is over, and the sandbox releases all its folders.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { machine.sandbox.release_temp(&temp).await });
        }
    }
}
