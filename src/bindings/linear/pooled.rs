//! Linear models of rows that are never all in this process's memory.

use std::borrow::Cow;

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::{Floats, Run};
use crate::bindings::stream::{pack, unpack};
use crate::bindings::table::SamplesArgument;
use crate::data::design::{Design, Moments};
use crate::data::samples::{Weighing, Weights};
use crate::error::Result;
use crate::linear::classify;
use crate::linear::least_squares::{self, Memory};
use crate::linear::questions::{Answer, Question, Remote};
use crate::loss::Loss;
use crate::math::vector::{Aligned, scale};
use crate::runtime::Context;

/// The products of the columns and targets of some rows, if there were any.
#[pyclass(module = "ironfit._core")]
#[derive(Default)]
pub struct Products(Option<Memory>);

impl Products {
    pub fn memory(&self) -> PyResult<Memory> {
        self.0.clone().ok_or_else(|| PyValueError::new_err("there are no rows"))
    }

    fn take_in(&mut self, context: &Context, other: Memory, run: &Run) -> Result<()> {
        match &mut self.0 {
            Some(memory) => memory.absorb(context, &other, run.has_intercept())?,
            None => self.0 = Some(other),
        }
        Ok(())
    }
}

#[pymethods]
impl Products {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(&mut self, py: Python, samples: SamplesArgument, run: Run) -> PyResult<()> {
        run.on(py, &samples, |context, design| {
            self.take_in(context, least_squares::summarise(context, design)?, &run)
        })
    }

    fn absorb(&mut self, py: Python, other: PyRef<Self>, run: Run) -> PyResult<()> {
        let Some(other) = other.0.clone() else { return Ok(()) };
        run.alone(py, |context| self.take_in(context, other, &run))
    }

    fn __getstate__(&self) -> Vec<u8> {
        pack(&self.0)
    }

    fn __setstate__(&mut self, state: &[u8]) -> PyResult<()> {
        unpack(state).map(|it| self.0 = it)
    }
}

/// The rows of a least-squares problem, or all that it needs of them.
#[derive(FromPyObject)]
pub enum Squares<'py> {
    Rows(SamplesArgument<'py>),
    Summed(PyRef<'py, Products>),
}

const QUESTIONS: [(&str, Question); 6] = [
    ("moments", Question::Moments),
    ("gradient", Question::Gradient),
    ("diagonal", Question::Diagonal),
    ("block", Question::Block),
    ("full", Question::Full),
    ("margins", Question::Margins),
];

/// Centres for the columns, which every batch of a fit must share. A sparse table gets none, since
/// a later batch may lack any entry.
#[pyfunction]
pub fn column_shifts<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
) -> PyResult<Floats<'py>> {
    let shifts = run.on(py, &samples, |_, design| {
        let mut shifts = design.matrix.shift.clone();
        scale(&mut shifts, f64::from(!design.matrix.is_sparse()));
        Ok(shifts)
    });
    Ok(shifts?.into_pyarray(py))
}

/// One batch's answer: what merges by addition, by the minimum and by the maximum.
#[pyfunction]
pub fn answer_logistic<'py>(
    py: Python<'py>,
    batch: SamplesArgument,
    run: Run,
    n_classes: usize,
    shift: PyReadonlyArray1<f64>,
    question: &str,
    x: PyReadonlyArray1<f64>,
) -> PyResult<[Floats<'py>; 3]> {
    let found = QUESTIONS.iter().find(|it| it.0 == question);
    let question = found.ok_or_else(|| PyValueError::new_err("unknown question"))?.1;
    let (table, shift, x) = (batch.0.view()?, shift.to_vec()?, x.as_slice()?);
    let design = Design::shifted_by(&batch.view_as_given(&table)?, shift, run.has_intercept());
    let answer = run.alone(py, |context| {
        let design = design.levelled(context)?;
        Ok(classify::plain_risk(&design, Loss::log_loss(n_classes)).ask(context, question, x))
    })?;
    let Answer { value, sums, moments } = answer.map_err(|error| batch.0.explain(error))?;
    let added = [&[value], &sums[..], &moments.sums, &moments.squares].concat();
    Ok([added, moments.low, moments.high].map(|it| it.into_pyarray(py)))
}

/// `ironfit._batches.logistic.Questioner`.
#[derive(FromPyObject)]
pub struct Questioner {
    n_rows: usize,
    shift: Vec<f64>,
    ask_all: Py<PyAny>,
    ask_sample: Option<Py<PyAny>>,
}

struct PythonRemote<'a> {
    ask: &'a Py<PyAny>,
    sample: Option<&'a Self>,
    unit: f64,
}

impl Remote for PythonRemote<'_> {
    fn ask(&self, question: Question, x: &[f64]) -> Result<Answer> {
        let name = QUESTIONS.iter().find(|it| it.1 == question).map(|it| it.0);
        let [mut added, low, high] = Python::attach(|py| -> PyResult<_> {
            let returned = self.ask.bind(py).call1((name, x.to_pyarray(py)))?;
            let [added, low, high]: [PyReadonlyArray1<f64>; 3] = returned.extract()?;
            Ok([added.to_vec()?, low.to_vec()?, high.to_vec()?])
        })?;
        scale(&mut added, 1.0 / self.unit);
        let mut last = || added.split_off(added.len() - low.len());
        let moments = Moments { squares: last(), sums: last(), low, high };
        let mut sums = Aligned::zeros(added.len() - 1);
        sums.copy_from_slice(&added[1..]);
        Ok(Answer { value: added[0], sums, moments })
    }

    fn sample(&self) -> Option<&dyn Remote> {
        self.sample.map(|it| it as &dyn Remote)
    }
}

impl Questioner {
    /// Runs `work` on the rows that `outline` stands for.
    pub fn on<T: Send>(
        &self,
        py: Python,
        (outline, run): (&SamplesArgument, &Run),
        work: impl FnOnce(&Context, &Design, &dyn Remote) -> Result<T> + Send,
    ) -> PyResult<T> {
        let table = outline.0.view()?;
        let classes = outline.view_as_given(&table)?;
        let totals = classes.weights.slice(0..classes.count());
        let mut design = Design::shifted_by(&classes, self.shift.clone(), run.has_intercept());
        design.weights =
            Weights::scaled(totals.map(Cow::Borrowed), Weighing::of(totals, self.n_rows));
        let remote = |ask, sample| PythonRemote { ask, sample, unit: design.weights.unit };
        let sample = self.ask_sample.as_ref().map(|ask| remote(ask, None));
        run.alone(py, |context| work(context, &design, &remote(&self.ask_all, sample.as_ref())))
    }
}
