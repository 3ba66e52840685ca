//! Generates the bridge between WIT and JavaScript, and compiles `js/` to bytecode for the runner to embed.

mod bridge;
mod typescript;
mod units;

use anyhow::Result;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let wit = bridge::Wit::read("../../../wit")?;
    fs::write(out.join("bridge.rs"), wit.rust())?;
    fs::write(out.join("wit.d.ts"), typescript::declarations(&wit))?;
    // A native build is only ever linted.
    let is_plugin = env::var("TARGET")?.starts_with("wasm");
    if is_plugin {
        println!("cargo::rustc-link-arg=--wrap=localtime_r");
    }
    let units = if is_plugin { units::build(&out)? } else { String::new() };
    Ok(fs::write(out.join("units.rs"), format!("&[{units}]"))?)
}
