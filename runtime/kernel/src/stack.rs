//! Where a guest was when it trapped.

use wasmtime::WasmBacktrace;

const MAX_FRAMES: usize = 8;
const MAX_NAME_BYTES: usize = 160;
/// Frames that are the same in every stack.
const PLUMBING: [&str; 9] =
    ["core::", "std::", "alloc::", "__rust", "rust_", "dsh_sdk::", "wit_bindgen::", "futures_", "dsh__"];

/// A line for each of the innermost functions. Empty for a component that was built without their names.
pub(crate) fn describe(error: &wasmtime::Error) -> String {
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let names = frames.iter().filter_map(|frame| frame.func_name());
    let names = names.map(|name| format!("{:#}", rustc_demangle::demangle(name)).replace('\n', " "));
    let own = names.filter(|name| !PLUMBING.iter().any(|start| name.trim_start_matches('<').starts_with(start)));
    own.take(MAX_FRAMES).map(|name| format!("\n  at {}", &name[..name.floor_char_boundary(MAX_NAME_BYTES)])).collect()
}
