//! The clock, randomness and the log, which this target's standard library lacks.

use crate::wit::kernel::basics;
use std::time::Duration;

/// Milliseconds since the Unix epoch.
pub fn now() -> u64 {
    basics::now()
}

/// The time since some fixed moment; never decreases.
pub fn monotonic() -> Duration {
    Duration::from_micros(basics::monotonic())
}

/// A cryptographically random number.
pub fn random() -> u128 {
    let (high, low) = basics::random();
    u128::from(high) << 64 | u128::from(low)
}

/// A random (version 4) UUID.
pub fn uuid() -> String {
    // Not the crate uuid: any dependency that turns on its feature `js` would make every plugin import JavaScript.
    let (version, variant) = (0x4 << 76, 0b10 << 62);
    let hex = format!("{:032x}", random() & !(0xf << 76 | 0b11 << 62) | version | variant);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// Lets crates that use `getrandom` work in a plugin.
#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(start: *mut u8, length: usize) -> Result<(), getrandom::Error> {
    for (offset, byte) in (0..length).zip(std::iter::repeat_with(|| random().to_le_bytes()).flatten()) {
        // SAFETY: `getrandom` passes a buffer of `length` writable bytes.
        unsafe { start.add(offset).write(byte) };
    }
    Ok(())
}

/// Logs a warning, which users see.
#[macro_export]
macro_rules! warn {
    ($($format:tt)+) => { $crate::log($crate::Level::Warn, &format!($($format)+)) };
}

/// Logs a line that `-v` shows.
#[macro_export]
macro_rules! debug {
    ($($format:tt)+) => { $crate::log($crate::Level::Debug, &format!($($format)+)) };
}
