//! What Python threads that work on one job have in common: its cancellation, and its cores.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;

use crate::runtime::thread_budget;

/// A thread's place in the jobs that it works for.
#[derive(Clone, Default)]
pub struct Post {
    /// The cancellation of each, from the outermost in.
    flags: Vec<Arc<AtomicBool>>,
    /// The most threads that a call may use, and what it gets if it names no number.
    threads: Option<usize>,
}

thread_local! {
    static POST: RefCell<Post> = RefCell::default();
}

impl Post {
    pub fn current() -> Self {
        POST.with_borrow(Self::clone)
    }

    pub fn is_cancelled(&self) -> bool {
        self.flags.iter().any(|it| it.load(Relaxed))
    }

    pub fn threads(&self, n_jobs: Option<i64>) -> usize {
        let share = self.threads.map(|threads| threads as i64);
        thread_budget(n_jobs.or(share)).min(self.threads.unwrap_or(usize::MAX))
    }
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct Crew {
    post: Post,
    /// How many threads the job may use in all.
    #[pyo3(get)]
    threads: usize,
}

#[pymethods]
impl Crew {
    #[new]
    fn new(n_jobs: Option<i64>) -> Self {
        let mut post = Post::current();
        post.flags.push(Arc::default());
        Self { threads: post.threads(n_jobs), post }
    }

    fn cancel(&self) {
        self.post.flags.last().inspect(|it| it.store(true, Relaxed));
    }

    #[getter]
    fn is_cancelled(&self) -> bool {
        self.post.is_cancelled()
    }

    /// Calls `task`. Core calls inside it use at most `threads`, and end if the job is cancelled.
    fn run<'py>(&self, task: &Bound<'py, PyAny>, threads: usize) -> PyResult<Bound<'py, PyAny>> {
        let outer = POST.replace(Post { threads: Some(threads), ..self.post.clone() });
        let result = task.call0();
        POST.set(outer);
        result
    }
}
