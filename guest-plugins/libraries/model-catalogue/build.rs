//! Turns the model data of an npm package into tables for `src/lib.rs`. Without Node.js the tables are empty.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// To update the catalogue, raise this version and copy the digest from the build's error.
const PACKAGE: &str = "@earendil-works/pi-ai@1.11.0";
const INTEGRITY: &str =
    "sha512-6quCF6jSNXafeD/zgE7rZR8dahTE31w+UQ4WRCzCxqi3Yuzv3dZrtDbmuwV/QfgCWxUJktvwAGWCRYfvbClyjQ==";
const DATA: &str = "package/dist/providers/data";
const PROVIDERS: &str = "anthropic cerebras deepseek fireworks google groq huggingface kimi-coding minimax minimax-cn \
    mistral moonshotai moonshotai-cn nvidia openai openrouter qwen-token-plan together vercel-ai-gateway xai xiaomi zai \
    zai-coding-cn";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let has_data = match unpack(&out) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => {
            println!("cargo::warning=dsh is built without its model catalogue: {why}");
            println!("cargo::rerun-if-env-changed=PATH");
            false
        }
        unpacked => unpacked.map(|()| true)?,
    };
    let mut source = String::new();
    for provider in PROVIDERS.split_whitespace() {
        let rows = if has_data { rows(&out.join(DATA).join(format!("{provider}.json")))? } else { String::new() };
        source += &format!("pub static {}: &[Model] = &[{rows}];\n", provider.to_uppercase().replace('-', "_"));
    }
    fs::write(out.join("tables.rs"), source)
}

/// Only the package's own files are needed, so it is fetched without its dependencies.
fn unpack(out: &Path) -> io::Result<()> {
    let packed: Value = serde_json::from_slice(&run(Command::new("npm").args(["pack", "--json", PACKAGE]), out)?)?;
    let (file, integrity) = (packed[0]["filename"].as_str().unwrap_or_default(), &packed[0]["integrity"]);
    if integrity != INTEGRITY {
        return Err(io::Error::other(format!("{PACKAGE} has the digest {integrity}, which is not the pinned one")));
    }
    run(Command::new("tar").args(["-xzf", file, DATA]), out).map(drop)
}

fn run(command: &mut Command, folder: &Path) -> io::Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let unrun = |error: io::Error| io::Error::new(error.kind(), format!("{program} could not be run: {error}"));
    match command.current_dir(folder).output().map_err(unrun)? {
        output if output.status.success() => Ok(output.stdout),
        output => Err(io::Error::other(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr)))),
    }
}

/// The file has a map of models for each protocol.
fn rows(file: &Path) -> io::Result<String> {
    let by_protocol: Value = serde_json::from_slice(&fs::read(file)?)?;
    let mut models = Vec::from_iter(values(&by_protocol).flat_map(values).filter(|model| model["type"] == "chat"));
    models.sort_by_key(|model| model["id"].as_str());
    models.dedup_by_key(|model| model["id"].clone());
    Ok(models.into_iter().map(row).collect())
}

fn values(object: &Value) -> impl Iterator<Item = &Value> {
    object.as_object().into_iter().flat_map(|fields| fields.values())
}

fn row(model: &Value) -> String {
    let (id, cost) = (model["id"].as_str().unwrap_or_default(), &model["cost"]);
    let efforts = model["thinkingLevelMap"].as_object().into_iter().flatten();
    let efforts = Vec::from_iter(efforts.map(|(effort, word)| (effort, word.as_str())));
    // A subscription has no price per token, which the data gives as zero.
    let is_priced = cost["output"].as_f64() > Some(0.0) || id.ends_with(":free");
    let tiers = [cost].into_iter().chain(cost["tiers"].as_array().into_iter().flatten()).filter(|_| is_priced);
    format!(
        "Model {{ id: {id:?}, context_window: {}, output_limit: {}, takes_images: {}, reasons: {}, \
         takes_effort: {:?}, needs_reasoning: {}, efforts: &{efforts:?}, prices: &[{}] }},\n",
        model["contextWindow"],
        model["maxTokens"],
        model["input"].as_array().is_some_and(|inputs| inputs.contains(&"image".into())),
        model["reasoning"] == true,
        model["compat"]["supportsReasoningEffort"].as_bool(),
        model["compat"]["requiresReasoningContentOnAssistantMessages"] == true,
        tiers.map(tier).collect::<String>(),
    )
}

fn tier(cost: &Value) -> String {
    let price = |name: &str| cost[name].as_f64().filter(|price| *price > 0.0);
    format!(
        "Prices {{ input: {:?}, output: {:?}, cache_read: {:?}, cache_write: {:?}, input_tokens_above: {} }},",
        price("input").unwrap_or(0.0),
        price("output").unwrap_or(0.0),
        price("cacheRead"),
        price("cacheWrite"),
        cost["inputTokensAbove"].as_u64().unwrap_or(0),
    )
}
