//! The command line of `dsh plugin`.

use crate::index::INDEX;
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use dsh_author::Language;
use dsh_install::Grant;
use serde_json::Value;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  dsh plugin new hello --lang python && dsh plugin test hello
  dsh plugin call hello hello '{\"name\": \"Ada\"}'
  dsh plugin add ghcr.io/acme/weather:1.0
  dsh plugin add weather.wasm --yes --grant http=https://api.example.com";

/// Write, try, install and publish plugins.
#[derive(Parser)]
#[command(bin_name = "dsh plugin", after_help = EXAMPLES)]
pub struct Arguments {
    /// The profile to work with
    #[arg(long, global = true, value_name = "NAME", default_value = INDEX.default_profile.as_str())]
    pub profile: String,
    /// A file of changes to the profile's rows; repeatable
    #[arg(long, global = true, value_name = "FILE")]
    pub patch: Vec<PathBuf>,
    /// Log what each row does, and what plugins print
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make a folder with a working plugin in it
    New {
        name: PathBuf,
        /// rust, python, js or c
        #[arg(long, value_parser = |name: &str| Language::try_from(name.to_string()))]
        lang: Language,
    },
    /// Get the toolchain if need be, and write plugin.wasm
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Build if need be, and run tests.yml in the real kernel
    Test {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Run one tool, with no model
    #[command(override_usage = "dsh plugin call [FOLDER or FILE] <TOOL> [JSON]")]
    Call {
        /// Without a project's folder or a .wasm file, the tool is one of the profile's
        #[arg(required = true, num_args = 1..=3)]
        words: Vec<String>,
        /// Allow the plugin this too; repeatable
        #[arg(long, value_name = "KEY=VALUE", value_parser = parse_grant)]
        grant: Vec<Grant>,
    },
    /// Build and reload on each save, and run the tests
    Dev {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Run the profile's app with these, in place of the tests
        #[arg(last = true)]
        app: Vec<String>,
    },
    #[command(flatten)]
    Install(InstallCommand),
    /// Draw the live wiring, and say why any row is not running
    Graph {
        /// Draw only these rows and their links
        rows: Vec<String>,
        #[arg(long, value_enum, ignore_case = true, default_value = "text")]
        format: Format,
        /// Arguments for the profile's app, which is started but does nothing
        #[arg(last = true)]
        app: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum InstallCommand {
    /// Show what a plugin provides, needs and asks for, without running it
    Inspect {
        /// As for `add`, or an installed plugin's id
        source: String,
    },
    /// Install a plugin or a bundle
    Add {
        /// A file, a folder, an https:// URL, npm:NAME[@VERSION], or a reference such as ghcr.io/acme/weather:1.0
        source: String,
        /// The id of its row, if not the file's name
        #[arg(long)]
        id: Option<String>,
        #[command(flatten)]
        flags: InstallFlags,
    },
    /// List what is installed
    List {
        /// Print one JSON object, by id
        #[arg(long)]
        json: bool,
    },
    /// Fetch installed plugins again, and ask if they want more than before
    Update {
        /// Without one, all are updated
        id: Option<String>,
        /// Fetch it from here from now on, such as from another tag
        source: Option<String>,
        #[command(flatten)]
        flags: InstallFlags,
    },
    /// Uninstall plugins or bundles
    #[command(alias = "rm")]
    Remove {
        #[arg(required = true)]
        ids: Vec<String>,
    },
    /// Restore missing or changed files to the digests in plugins.lock
    Sync,
    /// Publish a plugin or a bundle to an OCI registry
    Push {
        /// A .wasm file, a project's folder or a bundle
        source: String,
        /// Such as ghcr.io/acme/weather:1.0
        reference: String,
    },
}

#[derive(Args)]
pub struct InstallFlags {
    /// Don't ask. Each grant that it asks for must then be given with --grant
    #[arg(short, long)]
    pub yes: bool,
    /// Allow it this, such as http=https://api.example.com, fs=/data:write or call=shell; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_grant)]
    pub grant: Vec<Grant>,
    /// Refuse a file that does not have this digest
    #[arg(long, value_name = "sha256:HEX")]
    pub digest: Option<String>,
    /// Set a field of its config, with the value in YAML; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_field)]
    pub config: Vec<(String, Value)>,
    /// Install it without trying whether it starts
    #[arg(long)]
    pub no_start: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Mermaid,
    Svg,
}

fn parse_grant(flag: &str) -> Result<Grant, String> {
    Grant::parse(flag).map_err(|error| error.to_string())
}

fn parse_field(flag: &str) -> Result<(String, Value), String> {
    let (key, value) = flag.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), dsh_config::parse_yaml(value, "--config").map_err(|error| error.to_string())?))
}

impl InstallFlags {
    /// Whether they leave a plugin that holds these grants as it is.
    pub fn change_nothing(&self, held: &[Grant]) -> bool {
        self.config.is_empty() && self.grant.iter().all(|grant| held.contains(grant))
    }
}

impl InstallCommand {
    /// What the command would install or publish, if it names that.
    pub fn source(&self) -> Option<&str> {
        match self {
            Self::Add { source, .. } | Self::Push { source, .. } => Some(source),
            Self::Update { source, .. } => source.as_deref(),
            _ => None,
        }
    }
}
