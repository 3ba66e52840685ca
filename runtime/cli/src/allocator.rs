//! The global allocator. Calls between plugins make many small allocations, on several threads.
//!
//! The helpers of the sandbox use the system's. They run before mimalloc is set up, when it would map each page anew.

use dsh_sandbox::is_helper;
use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc, mi_realloc_aligned, mi_zalloc_aligned};
use std::alloc::{GlobalAlloc, Layout, System};

/// What `malloc` promises for a block of at least this size.
const MALLOC_ALIGN: usize = 16;

/// `mi_option_purge_delay`, for which the crate has no constant.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
/// With the default of a second, the requests of many agents leave tens of megabytes that are free but not returned.
const PURGE_DELAY_MS: libc::c_long = 50;

/// The crate `mimalloc` asks for alignment every time, which takes a slow path and a larger block for most sizes.
pub struct Allocator;

impl Allocator {
    /// # Safety
    /// No other thread may run yet.
    pub unsafe fn configure() {
        // SAFETY: the caller guarantees that nothing reads the option meanwhile.
        unsafe { libmimalloc_sys::mi_option_set_default(PURGE_DELAY, PURGE_DELAY_MS) };
    }
}

fn is_aligned_anyway(size: usize, align: usize) -> bool {
    align <= MALLOC_ALIGN && align <= size
}

// Inlining these into every caller would add 0.7 MB of code.
// SAFETY: a process uses one of the two throughout. Each call of mimalloc asks for the layout's alignment or gets it anyway.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: the caller's promises are passed on, and a layout's alignment is a power of two.
        unsafe {
            match (is_helper(), is_aligned_anyway(size, align)) {
                (true, _) => System.alloc(layout),
                (false, true) => mi_malloc(size).cast(),
                (false, false) => mi_malloc_aligned(size, align).cast(),
            }
        }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: as in `alloc`.
        unsafe { if is_helper() { System.alloc_zeroed(layout) } else { mi_zalloc_aligned(size, align).cast() } }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller got the block from this allocator.
        unsafe { if is_helper() { System.dealloc(block, layout) } else { mi_free(block.cast()) } }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller got the block from this allocator.
        unsafe {
            match (is_helper(), is_aligned_anyway(size, layout.align())) {
                (true, _) => System.realloc(block, layout, size),
                (false, true) => mi_realloc(block.cast(), size).cast(),
                (false, false) => mi_realloc_aligned(block.cast(), size, layout.align()).cast(),
            }
        }
    }
}
