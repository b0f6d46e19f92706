//! The process-wide thread pool, and how many of its threads a call may use.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Every available core, or `OMP_NUM_THREADS` as it was when this was first called.
pub fn default_threads() -> usize {
    static DEFAULT: OnceLock<usize> = OnceLock::new();
    *DEFAULT.get_or_init(|| {
        let asked = std::env::var("OMP_NUM_THREADS").ok();
        // OpenMP allows one count for each level of nesting; the first is the outermost.
        let asked = asked.and_then(|list| list.split(',').next()?.trim().parse::<usize>().ok());
        asked.filter(|&count| count > 0).map_or(cores(), |count| count.min(cores()))
    })
}

/// The threads that `n_jobs` stands for: -1 is every core, -2 all but one, and so on.
pub fn thread_budget(n_jobs: Option<i64>) -> usize {
    let cores = cores() as i64;
    match n_jobs {
        None => default_threads(),
        Some(n) if n < 0 => (cores + 1 + n).max(1) as usize,
        Some(n) => n.clamp(1, cores) as usize,
    }
}

struct ProcessPool {
    process: u32,
    threads: Option<ThreadPool>,
}

/// The pool of this process, or `None` if the system refuses to start threads.
///
/// A forked child inherits the pool without its threads, so it makes another and leaks the first.
/// No lock guards this, because a fork could copy the lock while it is held.
pub(super) fn pool() -> Option<&'static ThreadPool> {
    static POOL: AtomicPtr<ProcessPool> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    loop {
        let current = POOL.load(Ordering::Acquire);
        // SAFETY: a pointer in `POOL` comes from `Box::into_raw` and is never freed.
        if let Some(pool) = unsafe { current.as_ref() }
            && pool.process == process
        {
            return pool.threads.as_ref();
        }
        // The calling thread works too, hence one thread fewer than cores.
        let threads = ThreadPoolBuilder::new()
            .num_threads((cores() - 1).max(1))
            .thread_name(|index| format!("ironfit-{index}"))
            .build()
            .ok();
        let fresh = Box::into_raw(Box::new(ProcessPool { process, threads }));
        if POOL.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread won the race, so `fresh` was never shared.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}
