//! Asks the CPU for memory that is about to be used, without waiting for it.

const LINE_BYTES: usize = 64;

/// Every line of `value` itself, and nothing that it points to.
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let (start, len) = (std::ptr::from_ref(value).cast::<i8>(), size_of_val(value));
    for offset in (0..len + start.addr() % LINE_BYTES).step_by(LINE_BYTES) {
        line(start.wrapping_add(offset));
    }
}

#[cfg(target_arch = "x86_64")]
fn line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has SSE, and a prefetch faults at no address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) };
}

#[cfg(not(target_arch = "x86_64"))]
fn line(_address: *const i8) {}
