//! The launcher's flags. The rest of the command line belongs to the profile's app.

use crate::auth;
use crate::declaration::Command;
use clap::{ArgAction, Parser};
use std::path::PathBuf;

/// An agent harness in which every part is a sandboxed WebAssembly component.
#[derive(Debug, Parser)]
#[command(name = "dsh", version)]
pub struct Arguments {
    /// The profile to run
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub profile: String,

    /// A file of changes to the profile's rows; repeatable
    #[arg(long, value_name = "FILE")]
    pub patch: Vec<PathBuf>,

    /// Work in this folder. Other relative paths still start where dsh was started
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,

    /// Print the rows after every layer, and run nothing
    #[arg(long)]
    pub dump_config: bool,

    /// Print the rows of the profile's bundles alone
    #[arg(long, conflicts_with_all = ["dump_config", "patch"])]
    pub dump_default_config: bool,

    /// Write each use and each denial of a grant to a file, as JSON lines
    #[arg(long, value_name = "FILE")]
    pub audit: Option<PathBuf>,

    /// Write every call into a plugin to a file, as a trace for Perfetto
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,

    /// Apply changes to patch files and .wasm plugins while running
    #[arg(long)]
    pub watch: bool,

    /// Log what each row does; twice for more. DSH_LOG=row=debug picks rows
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,

    #[arg(skip)]
    pub doctor: bool,

    #[arg(skip)]
    pub auth: Option<auth::Request>,

    #[arg(skip)]
    pub command: Option<Command>,

    /// The arguments for the app.
    #[arg(skip)]
    pub app: Vec<String>,
}
