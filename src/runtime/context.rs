//! What every core call takes: a thread budget, a cancellation token and a progress sink.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use super::team::Team;
use crate::error::{Error, Result};

/// Nanoseconds of work below which even a helper that is awake does not pay.
const SHARE_COST: usize = 10_000;
const POLL_MILLISECONDS: u64 = 100;
/// Arithmetic that takes a slow processor some tenths of a second.
const LONG_FLOPS: f64 = 3e9;

/// The caller's window on a running call. Both methods run on the thread that made the context,
/// and cancel the call by returning `false`.
pub trait Observer: Sync {
    /// Called about ten times a second.
    fn poll(&self) -> bool;
    fn progress(&self, done: usize, total: usize) -> bool;
}

pub struct Context<'a> {
    threads: usize,
    team: OnceLock<Arc<Team>>,
    is_alone: AtomicBool,
    cancelled: AtomicBool,
    observer: Option<(&'a dyn Observer, ThreadId)>,
    started: Instant,
    next_poll: AtomicU64,
}

/// One task of [`Context::map`], on a cache line of its own.
#[repr(align(64))]
struct Slot<T, R>(Mutex<(Option<T>, Option<R>)>);

impl<'a> Context<'a> {
    pub fn new(threads: usize) -> Self {
        Self {
            threads: threads.max(1),
            team: OnceLock::new(),
            is_alone: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            observer: None,
            started: Instant::now(),
            next_poll: AtomicU64::new(POLL_MILLISECONDS),
        }
    }

    pub fn observed_by(mut self, observer: &'a dyn Observer) -> Self {
        self.observer = Some((observer, std::thread::current().id()));
        self
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many threads a [`Self::map`] would get from here.
    pub fn free_threads(&self) -> usize {
        let is_nested = self.team.get().is_some_and(|team| team.is_busy());
        if is_nested || self.is_alone.load(Relaxed) { 1 } else { self.threads }
    }

    /// Runs `work` with every [`Self::map`] on the calling thread.
    pub(super) fn alone<T>(&self, work: impl FnOnce() -> T) -> T {
        let was_alone = self.is_alone.swap(true, Relaxed);
        let result = work();
        self.is_alone.store(was_alone, Relaxed);
        result
    }

    fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails once the call is cancelled. Cheap enough to call every few microseconds.
    pub fn check(&self) -> Result<()> {
        let now = self.started.elapsed().as_millis() as u64;
        if now >= self.next_poll.load(Relaxed) {
            self.notify(|observer| {
                self.next_poll.store(now + POLL_MILLISECONDS, Relaxed);
                observer.poll()
            });
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn report(&self, done: usize, total: usize) -> Result<()> {
        self.notify(|observer| observer.progress(done, total));
        self.check()
    }

    fn notify(&self, call: impl FnOnce(&dyn Observer) -> bool) {
        if let Some((observer, owner)) = self.observer
            && owner == std::thread::current().id()
            && !call(observer)
        {
            self.cancel();
        }
    }

    /// Runs work that cannot check for cancellation itself. Long work gets a thread of its own,
    /// which a cancelled call leaves behind to finish.
    pub fn apart<T: Send + 'static>(
        &self,
        flops: f64,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.check()?;
        if flops < LONG_FLOPS {
            return Ok(work());
        }
        let (done, waiting) = mpsc::channel::<()>();
        let thread = std::thread::Builder::new().spawn(move || {
            let _dropped_at_the_end = done;
            work()
        });
        let thread =
            thread.map_err(|error| Error::Invalid(format!("No thread could start: {error}.")))?;
        let poll = Duration::from_millis(POLL_MILLISECONDS);
        while waiting.recv_timeout(poll) == Err(RecvTimeoutError::Timeout) {
            self.check()?;
        }
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

    /// Two different tasks of a [`Self::map`].
    pub fn both<A: Send, B: Send>(
        &self,
        cost: usize,
        first: impl Fn() -> Result<A> + Sync,
        second: impl Fn() -> Result<B> + Sync,
    ) -> Result<(A, B)> {
        let (mut a, mut b) = (None, None);
        let tasks: [&mut (dyn FnMut() -> Result<()> + Send); 2] =
            [&mut || first().map(|it| a = Some(it)), &mut || second().map(|it| b = Some(it))];
        self.map(tasks, cost, |task| task())?;
        Ok(a.zip(b).expect("both have run"))
    }

    /// Applies `task` to every item and returns the results in order.
    ///
    /// `cost` is a rough total in nanoseconds: small work stays on this thread, as does a `map`
    /// inside a parallel one. Each thread starts on the same share of the items every time, which
    /// keeps their data in its cache, and then helps with the rest.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        cost: usize,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let items = items.into_iter();
        let checked = |item| self.check().and_then(|()| task(item));
        if cost < SHARE_COST
            || self.free_threads() == 1
            || items.size_hint().1.is_some_and(|count| count <= 1)
        {
            return if cost < SHARE_COST {
                items.map(task).collect()
            } else {
                items.map(checked).collect()
            };
        }
        let slots: Vec<_> = items.map(|item| Slot(Mutex::new((Some(item), None)))).collect();
        let work = |lane: usize| {
            let (before, after) = slots.split_at(lane * slots.len() / self.threads);
            for slot in after.iter().chain(before.iter().rev()) {
                if let Ok(mut slot) = slot.0.try_lock()
                    && let Some(item) = slot.0.take()
                {
                    slot.1 = Some(checked(item));
                }
            }
        };
        let team = self.team.get_or_init(|| Team::new(self.threads));
        team.share(cost, &work, &|| drop(self.check()));
        let results = slots.into_iter().map(|slot| slot.0.into_inner().ok().and_then(|it| it.1));
        results.map(|result| result.expect("a slot is locked only to be run")).collect()
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        if let Some(team) = self.team.get() {
            team.dismiss();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    const LARGE: usize = 1 << 30;

    #[test]
    fn map_keeps_order_through_many_steps_and_nesting() {
        let context = Context::new(3);
        for count in (0..2_000).map(|step| step % 9) {
            let sums = context.map(0..count, LARGE, |i: usize| {
                Ok(context.map(0..=i, LARGE, Ok)?.into_iter().sum::<usize>())
            });
            assert_eq!(sums.unwrap(), (0..count).map(|i| i * (i + 1) / 2).collect::<Vec<_>>());
        }
    }

    #[test]
    fn small_work_stays_on_the_calling_thread() {
        let threads = Context::new(4).map(0..64, 10, |_| Ok(std::thread::current().id())).unwrap();
        assert!(threads.iter().all(|&id| id == std::thread::current().id()));
    }

    #[test]
    fn a_panic_in_any_task_reaches_the_caller() {
        for bad in [0, 63] {
            let run = || Context::new(2).map(0..64, LARGE, |i| Ok(64 / (i - bad)));
            assert!(std::panic::catch_unwind(run).is_err());
        }
    }

    #[test]
    fn an_observer_cancels_the_remaining_tasks() {
        struct Impatient;
        impl Observer for Impatient {
            fn poll(&self) -> bool {
                false
            }
            fn progress(&self, _: usize, _: usize) -> bool {
                true
            }
        }
        let done = AtomicUsize::new(0);
        let outcome = Context::new(2).observed_by(&Impatient).map(0..10_000, LARGE, |_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            Ok(done.fetch_add(1, Relaxed))
        });
        assert!(matches!(outcome, Err(Error::Cancelled)));
        assert!(done.into_inner() < 10_000);
    }
}
