//! The clock, time zones, randomness and hashes, for JavaScript and for the C libraries, which have no system to ask.

use crate::values::{Js, Value};
use dsh_sdk::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use sha2::Digest;
use std::cell::RefCell;

thread_local! {
    static LOCAL: RefCell<TimeZone> = const { RefCell::new(TimeZone::UTC) };
    static GENERATOR: RefCell<fastrand::Rng> = RefCell::new(fastrand::Rng::with_seed(dsh_sdk::random() as u64));
}

pub fn set_time_zone(name: Option<&str>) {
    LOCAL.set(name.and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC));
}

/// A zone's own name, with its offset in seconds and its abbreviation at a time.
pub fn zone(name: &str, milliseconds: f64) -> Result<Option<Vec<Value>>> {
    let Ok(zone) = TimeZone::get(name) else { return Ok(None) };
    let info = zone.to_offset_info(Timestamp::from_millisecond(milliseconds as i64).unwrap_or_default());
    let [name, abbreviation] = [zone.iana_name().unwrap_or(name), info.abbreviation()].map(String::from);
    Ok(Some(vec![name.into_js()?, info.offset().seconds().into_js()?, abbreviation.into_js()?]))
}

pub fn random(length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| dsh_sdk::random().to_le_bytes()).flatten().take(length).collect()
}

pub fn fraction() -> f64 {
    GENERATOR.with_borrow_mut(fastrand::Rng::f64)
}

pub fn hash(algorithm: &str, bytes: &[u8]) -> Option<Vec<u8>> {
    Some(match algorithm {
        "md5" => md5::Md5::digest(bytes).to_vec(),
        "sha1" => sha1::Sha1::digest(bytes).to_vec(),
        "sha224" => sha2::Sha224::digest(bytes).to_vec(),
        "sha256" => sha2::Sha256::digest(bytes).to_vec(),
        "sha384" => sha2::Sha384::digest(bytes).to_vec(),
        "sha512" => sha2::Sha512::digest(bytes).to_vec(),
        _ => return None,
    })
}

#[cfg(target_family = "wasm")]
mod c {
    use super::{LOCAL, Timestamp};
    use crate::engine::Engine;

    /// `struct tm` of wasi-libc. QuickJS reads only the offset.
    #[repr(C)]
    struct Time {
        calendar: [i32; 9],
        offset: i32,
    }

    fn local_offset(seconds: i64) -> i32 {
        LOCAL.with_borrow(|zone| zone.to_offset(Timestamp::from_second(seconds).unwrap_or_default()).seconds())
    }

    /// QuickJS reads the clock as it starts, which would keep every row from being dormant. `globals.ts` and
    /// `clock.ts` replace all that would use that reading.
    #[unsafe(no_mangle)]
    extern "C" fn __rquickjs_host_now_us() -> f64 {
        Engine::running().map_or(0.0, |_| dsh_sdk::now() as f64 * 1000.0)
    }

    /// The build has the linker put this in place of QuickJS's own, which knows only UTC.
    #[unsafe(no_mangle)]
    extern "C" fn __wrap_localtime_r<'a>(seconds: &i64, time: &'a mut Time) -> &'a mut Time {
        *time = Time { calendar: [0; 9], offset: local_offset(*seconds) };
        time
    }

    /// SQLite sleeps only for a lock, and a database in memory has none.
    #[unsafe(no_mangle)]
    extern "C" fn sqlite_wasm_sleep(_microseconds: u32) {}

    #[unsafe(no_mangle)]
    extern "C" fn sqlite_wasm_now_ms(now: &mut i64) -> i32 {
        *now = dsh_sdk::now() as i64;
        0
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn sqlite_wasm_random(bytes: *mut u8, length: usize) -> i32 {
        // SAFETY: SQLite passes a buffer of this length.
        unsafe { bytes.copy_from(super::random(length).as_ptr(), length) };
        0
    }

    #[unsafe(no_mangle)]
    extern "C" fn sqlite_wasm_tz_offset(seconds: i64, offset: &mut i32) -> i32 {
        *offset = local_offset(seconds);
        0
    }
}
