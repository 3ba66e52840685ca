//! A tool that makes the WASI calls that its `words` name, and reports their outcome.

mod files;
mod network;

use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Tool};
use wasip2::cli::{environment, exit, stderr, stdin, stdout};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};
use wasip2::random::random;

type Outcome<T = String> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Deserialize, JsonSchema)]
struct Config {}

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    words: Vec<String>,
}

struct Probe;
export!(Probe: tools::tool);

impl Plugin for Probe {
    type Config = Config;

    async fn apply(cx: Context, _: Config) -> Result<()> {
        let probe = async |_: &Context, _: &Call, Arguments { words }| {
            let outcome = run(&words.iter().map(String::as_str).collect::<Vec<_>>());
            Ok(outcome.unwrap_or_else(|error| format!("failed: {error}")))
        };
        Tool::new("probe", "Calls WASI.").register(&cx, probe).await?;
        Ok(())
    }
}

fn run(words: &[&str]) -> Outcome {
    match *words {
        ["file", ref rest @ ..] => return files::run(rest),
        ["net", ref rest @ ..] => return network::run(rest),
        ["env"] => return Ok(format!("{:?}", environment::get_environment())),
        ["input"] => return Ok(format!("{:?} {:?}", environment::get_arguments(), read(&stdin::get_stdin())?)),
        ["time"] => return Ok(wall_clock::now().seconds.to_string()),
        ["random", count] => return Ok(format!("{:x?}", random::get_random_bytes(count.parse()?))),
        ["stdout", text] => write(&stdout::get_stdout(), text)?,
        ["stderr", text] => write(&stderr::get_stderr(), text)?,
        ["exit"] => exit::exit(Err(())),
        ["spin"] => while monotonic_clock::now() < u64::MAX {},
        ["sleep"] => monotonic_clock::subscribe_duration(u64::MAX).block(),
        ["nap", times] => {
            (0..times.parse()?).for_each(|_: u32| monotonic_clock::subscribe_duration(15_000_000).block())
        }
        ["hoard", count] => (0..count.parse()?).for_each(|_: u32| std::mem::forget(stdout::get_stdout())),
        _ => return Err("unknown words".into()),
    }
    Ok("done".into())
}

fn read(stream: &InputStream) -> Outcome {
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(4096) {
            Ok(more) => bytes.extend(more),
            Err(StreamError::Closed) => return Ok(String::from_utf8(bytes)?),
            Err(error) => return Err(error.into()),
        }
    }
}

fn write(stream: &OutputStream, text: &str) -> Outcome<()> {
    Ok(text.as_bytes().chunks(4096).try_for_each(|chunk| stream.blocking_write_and_flush(chunk))?)
}
