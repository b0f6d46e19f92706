//! Refuses work that cannot fit, before the allocator aborts the process.

use sysinfo::System;

use crate::error::{Result, ensure};

/// Needs below this are granted without asking the system.
const SMALL: f64 = 256e6;

/// Fails if `bytes` exceeds all the memory of this machine or container, swap included.
pub fn reserve_memory(bytes: f64, work: impl FnOnce() -> String) -> Result<()> {
    if bytes < SMALL {
        return Ok(());
    }
    let Ok(mut system) = System::new() else { return Ok(()) };
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limit| limit.total_memory);
    let limit = (memory + system.total_swap()) as f64;
    ensure!(
        // Zero means that the platform does not say.
        bytes <= limit || memory == 0,
        Invalid,
        "{} needs about {:.1} GB of memory, but this machine has {:.1} GB.",
        work(),
        bytes / 1e9,
        limit / 1e9
    );
    Ok(())
}

/// Zeros in memory that the system hands over only when it is first touched.
pub fn zeroed<T: bytemuck::Zeroable>(length: usize) -> Vec<T> {
    with_huge_pages(bytemuck::zeroed_vec(length))
}

/// Asks for huge pages under memory not yet touched. Scattered reads miss the TLB without them.
pub fn with_huge_pages<T>(values: Vec<T>) -> Vec<T> {
    ask_for_huge_pages(values.as_ptr().cast(), values.capacity() * size_of::<T>());
    values
}

/// The same for the `length` bytes of any allocation.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn ask_for_huge_pages(start: *const u8, length: usize) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let skip = start.addr().wrapping_neg() % HUGE_PAGE;
        let bytes = length.saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            let start = start.wrapping_add(skip).cast_mut().cast();
            // SAFETY: this advice changes no contents, whatever the range.
            unsafe { libc::madvise(start, bytes, libc::MADV_HUGEPAGE) };
        }
    }
}
