//! Has the linker put the functions that a run uses side by side. Linux maps a file in large pieces, so a run would
//! otherwise map most of the binary for an eighth of its code.

use anyhow::Result;
use std::env::var;
use std::path::Path;

/// `./x order` writes it. Each line has the start of a section's name, and then the hashes that complete it, if any.
/// A blank line ends the functions of one workload.
const LIST: &str = "build/function-order.txt";

pub fn apply(out: &Path) -> Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    println!("cargo::rerun-if-env-changed=DSH_LINK_MAP");
    // A linker that the user has chosen may not know these scripts.
    let has_own_linker = var("RUSTC_LINKER").is_ok() || var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if var("TARGET")? != "x86_64-unknown-linux-gnu" || has_own_linker {
        return Ok(());
    }
    let (mut exact, mut by_name) = (String::new(), String::new());
    for workload in std::fs::read_to_string(LIST)?.split("\n\n") {
        for mut words in workload.lines().map(|line| line.split(' ').peekable()) {
            let name = words.next().unwrap_or_default();
            // A hash changes with the toolchain and the dependencies. Its name then still finds the function, among others.
            let patterns = if words.peek().is_some() { &mut by_name } else { &mut exact };
            *patterns += &format!(".text.{name}* ");
            exact.extend(words.map(|hash| format!(".text.{name}{hash}* ")));
        }
        exact += ")\n*(";
    }
    let script = out.join("function-order.ld");
    std::fs::write(&script, format!("SECTIONS {{ .text.used : {{ *({exact}{by_name}) }} }} INSERT BEFORE .text;"))?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    if let Ok(map) = var("DSH_LINK_MAP") {
        println!("cargo::rustc-link-arg-bins=-Wl,-Map={map}");
    }
    Ok(())
}
