//! Runs core work without the GIL, while Ctrl-C, progress and errors still reach Python.

use std::sync::OnceLock;

use ndarray::{Array, Array1, Array2, Dimension};
use numpy::{Element, IntoPyArray, PyArray, PyArray1, PyArray2};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use super::crew::Post;
use super::table::{SamplesArgument, TableArgument};
use crate::data::samples::Samples;
use crate::data::table::Table;
use crate::error::{Error, Result};
use crate::optim::{Limits, Outcome};
use crate::runtime::{Context, Observer};

struct PythonObserver<'a> {
    progress: Option<&'a Py<PyAny>>,
    /// The exception that cancelled the call.
    raised: OnceLock<PyErr>,
    post: Post,
}

impl PythonObserver<'_> {
    fn attempt(&self, call: impl FnOnce(Python) -> PyResult<()>) -> bool {
        // While the interpreter shuts down, nobody is waiting for the result.
        let Some(outcome) = Python::try_attach(call) else { return false };
        outcome.map_err(|error| self.raised.set(error)).is_ok()
    }
}

impl Observer for PythonObserver<'_> {
    fn poll(&self) -> bool {
        !self.post.is_cancelled() && self.attempt(|py| py.check_signals())
    }

    fn progress(&self, done: usize, total: usize) -> bool {
        self.progress
            .is_none_or(|report| self.attempt(|py| report.call1(py, (done, total)).map(drop)))
    }
}

/// Runs `work` on the threads that `n_jobs` allows. `progress` is called with (done, total).
pub fn run<T: Send>(
    py: Python,
    n_jobs: Option<i64>,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Context) -> Result<T> + Send,
) -> Result<T> {
    let observer = PythonObserver { progress, raised: OnceLock::new(), post: Post::current() };
    if observer.post.is_cancelled() {
        return Err(Error::Cancelled);
    }
    let outcome =
        py.detach(|| work(&Context::new(observer.post.threads(n_jobs)).observed_by(&observer)));
    observer.raised.into_inner().map_or(outcome, |error| Err(error.into()))
}

/// `ironfit._iteration.Run`, which Python has validated.
#[derive(FromPyObject)]
pub struct Run(bool, f64, usize, Option<i64>, Option<Py<PyAny>>);

impl Run {
    pub fn has_intercept(&self) -> bool {
        self.0
    }

    pub fn limits(&self) -> Limits {
        Limits { tolerance: self.1, max_iterations: self.2, reports: self.4.is_some() }
    }

    /// For work that reads no table.
    pub fn alone<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        Ok(run(py, self.3, self.4.as_ref(), work)?)
    }

    pub fn on_rows<T: Send>(
        &self,
        py: Python,
        samples: &SamplesArgument,
        work: impl FnOnce(&Context, &Samples) -> Result<T> + Send,
    ) -> PyResult<T> {
        let table = samples.0.view()?;
        let rows = samples.view(&table)?;
        let result = run(py, self.3, self.4.as_ref(), |context| work(context, &rows));
        result.map_err(|error| samples.0.explain(error))
    }
}

/// The iterations, and the position of the reason for stopping.
pub type Ending = (usize, u8);

pub fn ending(outcome: Outcome) -> Ending {
    (outcome.iterations, outcome.stop as u8)
}

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;
pub type Matrix<'py, T> = PyResult<Bound<'py, PyArray2<T>>>;

/// Runs `work` on a table, and hands its array to NumPy.
pub fn predict<'py, T: Element, D: Dimension>(
    py: Python<'py>,
    table: &TableArgument,
    n_jobs: Option<i64>,
    work: impl FnOnce(&Context, &Table) -> Result<Array<T, D>> + Send,
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    let view = table.view()?;
    let result = run(py, n_jobs, None, |context| work(context, &view));
    Ok(result.map_err(|error| table.explain(error))?.into_pyarray(py))
}

pub type Classes<'py> = PyResult<Bound<'py, PyArray1<isize>>>;

/// NumPy indexes five times sooner by its own integers.
pub fn indices(classes: Array2<u32>) -> Array1<isize> {
    classes.iter().map(|&it| it as isize).collect()
}

/// [`predict`] for each row's class.
pub fn classify<'py>(
    py: Python<'py>,
    table: &TableArgument,
    n_jobs: Option<i64>,
    work: impl FnOnce(&Context, &Table) -> Result<Array2<u32>> + Send,
) -> Classes<'py> {
    predict(py, table, n_jobs, |context, table| work(context, table).map(indices))
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Callback(Box::new(error))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            Error::Callback(inner) => match inner.downcast::<Self>() {
                Ok(raised) => *raised,
                Err(other) => PyValueError::new_err(other.to_string()),
            },
            other => PyValueError::new_err(other.to_string()),
        }
    }
}
