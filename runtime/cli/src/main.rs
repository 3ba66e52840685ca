use dsh::command_line::CommandLine;
use dsh::report::Report;
use dsh::{launch, log, manual, plugin};
use std::io::Write;

/// Calls between plugins make many small allocations, on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, for which the crate has no constant.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
/// With the default of a second, the requests of many agents leave tens of megabytes that are free but not returned.
const PURGE_DELAY_MS: libc::c_long = 50;

fn main() {
    // SAFETY: no other thread runs yet.
    unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, PURGE_DELAY_MS) };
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
