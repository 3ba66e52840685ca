//! The global allocator. Calls between plugins make many small allocations, on several threads.

use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc, mi_realloc_aligned, mi_zalloc_aligned};
use std::alloc::{GlobalAlloc, Layout};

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

// SAFETY: each call is mimalloc's own, and either asks for the layout's alignment or gets it anyway.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (layout.size(), layout.align());
        // SAFETY: a layout's alignment is a power of two.
        unsafe { if is_aligned_anyway(size, align) { mi_malloc(size) } else { mi_malloc_aligned(size, align) } }.cast()
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        unsafe { mi_zalloc_aligned(layout.size(), layout.align()) }.cast()
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller got the block from this allocator.
        unsafe { mi_free(block.cast()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old, align) = (block.cast(), layout.align());
        let is_aligned = is_aligned_anyway(size, align);
        // SAFETY: the caller got the block from this allocator.
        unsafe { if is_aligned { mi_realloc(old, size) } else { mi_realloc_aligned(old, size, align) } }.cast()
    }
}
