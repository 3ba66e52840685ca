//! Formats the stack of a guest that trapped.

use wasmtime::WasmBacktrace;

const MAX_FRAMES: usize = 8;
const MAX_NAME_BYTES: usize = 160;
/// Frames with these prefixes are the same in every stack, so they are left out.
const RUNTIME_PREFIXES: [&str; 9] =
    ["core::", "std::", "alloc::", "__rust", "rust_", "dsh_sdk::", "wit_bindgen::", "futures_", "dsh__"];

/// Gives a line for each of the innermost functions, or nothing if the component was built without function names.
pub(crate) fn describe(error: &wasmtime::Error) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let names = frames.iter().filter_map(|frame| frame.func_name());
    let names = names.map(|name| format!("{:#}", rustc_demangle::demangle(name)).replace('\n', " "));
    let own =
        names.filter(|name| !RUNTIME_PREFIXES.iter().any(|start| name.trim_start_matches('<').starts_with(start)));
    own.take(MAX_FRAMES).map(|name| format!("\n  at {}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)])).collect()
}
