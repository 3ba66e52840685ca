//! The build and the kernel must compile alike, or the kernel can't load what the build made.

use std::hash::{DefaultHasher, Hash, Hasher};
use wasmtime::{Config, Engine, OptLevel, Result};

/// The lowest level with optimal parsing, which saves 5%. Unpacking is about as quick at any level.
const ZSTD_LEVEL: i32 = 16;

pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_component_model_async(true).epoch_interruption(true);
    // None of these is needed to report a trap, and they make the code larger and slower to load.
    config.native_unwind_info(false).generate_address_map(false).debug_symbols(false);
    // A debug build compiles every plugin at its first run, and that takes longer than running them.
    if cfg!(debug_assertions) {
        config.cranelift_opt_level(OptLevel::None);
    }
    config
}

/// Equal for engines that can load each other's code.
pub fn fingerprint(engine: &Engine) -> String {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Compiles components ahead of time, for any recent processor of one target.
pub struct Precompiler(pub Engine);

impl Precompiler {
    pub fn new(target: &str) -> Result<Self> {
        let mut config = config();
        config.target(target)?;
        if target.starts_with("x86_64") {
            // SAFETY: this engine runs nothing, and one that loads its code checks that the processor has these.
            unsafe { config.cranelift_flag_enable("x86-64-v2") };
        }
        Engine::new(&config).map(Self)
    }

    pub fn pack(&self, component: &[u8]) -> Result<Vec<u8>> {
        Ok(pack(&self.0.precompile_component(component)?)?)
    }
}

pub fn pack(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    zstd::encode_all(bytes, ZSTD_LEVEL)
}

pub fn unpack(packed: &[u8]) -> std::io::Result<Vec<u8>> {
    zstd::decode_all(packed)
}
