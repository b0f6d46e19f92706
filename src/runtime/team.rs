//! Pool threads that stay awake between the short parallel steps of one call.
//!
//! A booster takes a parallel step every few microseconds, and waking a sleeping thread costs more
//! than that. So helpers borrowed from the pool spin briefly for the next step before they go back.
//! The leader never waits for a helper that has not joined, so a busy pool only costs speed.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::pool::pool;

/// How long an idle helper waits for the next step.
const LINGER: Duration = Duration::from_micros(400);
/// Nanoseconds of work that are worth waking a sleeping thread for.
const WAKE_COST: usize = 100_000;
/// Spins between two offers of the core to another thread.
const SPINS: usize = 256;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// Keeps what helpers poll apart from what the leader writes between steps.
#[derive(Default)]
#[repr(align(128))]
struct Board {
    step: AtomicUsize,
    job: AtomicPtr<Job<'static>>,
    busy: AtomicUsize,
    dismissed: AtomicBool,
}

pub(super) struct Team {
    board: Board,
    leading: AtomicBool,
    /// Whether a helper is queued or running, for each lane after the leader's.
    enlisted: Vec<AtomicBool>,
    unhelped_cost: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Team {
    pub(super) fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            board: Board::default(),
            leading: AtomicBool::new(false),
            enlisted: (1..threads).map(|_| AtomicBool::new(false)).collect(),
            unhelped_cost: AtomicUsize::new(0),
            panic: Mutex::new(None),
        })
    }

    /// Whether a step is under way, in which case a nested one gets no helpers.
    pub(super) fn is_busy(&self) -> bool {
        self.leading.load(Relaxed)
    }

    /// Runs `job(0)` here and `job(lane)` on each helper that arrives in time.
    /// `waiting` is called now and then while the last helpers finish.
    pub(super) fn share(self: &Arc<Self>, cost: usize, job: Job<'_>, waiting: &dyn Fn()) {
        if self.leading.swap(true, SeqCst) {
            return job(0);
        }
        self.enlist(cost);
        let board = &self.board;
        board.job.store(std::ptr::from_ref(&job).cast::<Job<'static>>().cast_mut(), SeqCst);
        board.step.fetch_add(1, SeqCst);
        let outcome = catch_unwind(AssertUnwindSafe(|| job(0)));
        board.job.store(std::ptr::null_mut(), SeqCst);
        while !spin_until(|| board.busy.load(SeqCst) == 0) {
            if catch_unwind(AssertUnwindSafe(waiting)).is_err() {
                // Unwinding now would free the job under the helpers.
                std::process::abort();
            }
        }
        let helper_panic = self.panic.lock().expect("never held across a panic").take();
        self.leading.store(false, SeqCst);
        if let Some(payload) = outcome.err().or(helper_panic) {
            resume_unwind(payload);
        }
    }

    pub(super) fn dismiss(&self) {
        self.board.dismissed.store(true, Relaxed);
    }

    fn enlist(self: &Arc<Self>, cost: usize) {
        if self.enlisted.iter().all(|lane| lane.load(Relaxed))
            || self.unhelped_cost.fetch_add(cost, Relaxed).saturating_add(cost) < WAKE_COST
        {
            return;
        }
        self.unhelped_cost.store(0, Relaxed);
        let Some(pool) = pool() else { return };
        for (index, enlisted) in self.enlisted.iter().enumerate() {
            if !enlisted.swap(true, Relaxed) {
                let team = Arc::clone(self);
                pool.spawn(move || {
                    team.help(index + 1);
                    team.enlisted[index].store(false, Relaxed);
                });
            }
        }
    }

    fn help(&self, lane: usize) {
        let board = &self.board;
        loop {
            let step = board.step.load(SeqCst);
            board.busy.fetch_add(1, SeqCst);
            // SAFETY: the leader clears `job` and then waits for `busy` to be zero before the job
            // goes out of scope. `busy` was raised first, so a pointer seen here is still valid.
            if let Some(job) = unsafe { board.job.load(SeqCst).as_ref() }
                && let Err(payload) = catch_unwind(AssertUnwindSafe(|| job(lane)))
            {
                *self.panic.lock().expect("never held across a panic") = Some(payload);
            }
            board.busy.fetch_sub(1, SeqCst);
            let idle_since = Instant::now();
            while !spin_until(|| board.step.load(Relaxed) != step) {
                if board.dismissed.load(Relaxed) || idle_since.elapsed() > LINGER {
                    return;
                }
            }
        }
    }
}

/// Spins for a few microseconds, then offers the core to others and reports failure.
fn spin_until(done: impl Fn() -> bool) -> bool {
    for _ in 0..SPINS {
        if done() {
            return true;
        }
        std::hint::spin_loop();
    }
    std::thread::yield_now();
    false
}
