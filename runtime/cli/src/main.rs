use dsh::arguments::Arguments;
use dsh::{launch, log};

fn main() {
    let arguments = Arguments::read(std::env::args_os().skip(1)).unwrap_or_else(|usage| usage.exit());
    let code = launch::launch(arguments).unwrap_or_else(|error| {
        log::show(&format!("{error:#}"));
        launch::FAILED
    });
    std::process::exit(code.into());
}
