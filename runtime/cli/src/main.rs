use dsh::arguments::Arguments;
use dsh::last_line::LastLine;
use dsh::{launch, log, manual, plugin};

/// Calls between plugins make many small allocations, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if words.first().is_some_and(|first| first == "plugin") {
        std::process::exit(plugin::main(words).into());
    }
    if words.first().is_some_and(|first| first == "completions" || first == "man") {
        let printed = manual::print(words).inspect_err(|error| log::show(&format!("{error:#}")));
        std::process::exit(printed.is_err().into());
    }
    let mut last_line = LastLine::new(&words);
    let code = match Arguments::read(words) {
        Ok(arguments) => launch::launch(arguments, &mut last_line).unwrap_or_else(|error| {
            let message = format!("{error:#}");
            log::show(&message);
            last_line.blame("error", "LAUNCHER", &message);
            launch::FAILED
        }),
        Err(usage) => {
            _ = usage.print();
            last_line.blame("error", "USAGE", usage.to_string().lines().next().unwrap_or_default());
            usage.exit_code() as u8
        }
    };
    last_line.print(code);
    std::process::exit(code.into());
}
