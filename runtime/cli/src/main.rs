mod allocator;

use allocator::Allocator;
use dsh::command_line::CommandLine;
use dsh::report::Report;
use dsh::{launch, log, manual, plugin};
use std::io::Write;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() {
    // SAFETY: no other thread runs yet.
    unsafe { Allocator::configure() };
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if words.first().is_some_and(|first| first == "plugin") {
        std::process::exit(plugin::main(words).into());
    }
    if words.first().is_some_and(|first| first == "completions" || first == "man") {
        let printed = manual::print(words).inspect_err(|error| log::show(&format!("{error:#}")));
        std::process::exit(printed.is_err().into());
    }
    let (command_line, mut report) = (CommandLine::new(words), Report::default());
    let code = match command_line.parse() {
        Ok(arguments) => launch::launch(arguments, &mut report).unwrap_or_else(|error| {
            let message = format!("{error:#}");
            log::show(&message);
            report.set_cause("error", "LAUNCHER", &message);
            launch::FAILED
        }),
        Err(usage) => {
            _ = usage.print();
            report.set_cause("error", "USAGE", usage.to_string().lines().next().unwrap_or_default());
            usage.exit_code() as u8
        }
    };
    let code = report.print(code, || command_line.blank_report());
    _ = std::io::stdout().flush();
    // SAFETY: this only ends the process. `exit` would first have the allocator go through its whole heap.
    unsafe { libc::_exit(code.into()) }
}
