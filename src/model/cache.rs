//! Hints to the processor, for tables that are too large for its caches.

const CACHE_LINE: usize = 64;

/// Starts fetching the start of a value into the cache.
#[inline(always)]
pub fn prefetch<T: Copy>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    prefetch_at(std::ptr::from_ref(value).cast());
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(*value);
}

/// Starts fetching a value that lies across several cache lines.
#[inline(always)]
pub fn prefetch_whole<T>(value: &T) {
    let start: *const i8 = std::ptr::from_ref(value).cast();
    for offset in (0..size_of::<T>())
        .step_by(CACHE_LINE)
        .chain([size_of::<T>() - 1])
    {
        prefetch_at(start.wrapping_add(offset));
    }
}

#[inline(always)]
fn prefetch_at(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it changes nothing.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address, std::arch::x86_64::_MM_HINT_T0);
    }
}
