//! Kernel machines.

use numpy::{IntoPyArray, PyArray1, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Classes, Ending, Floats, Matrix, Run, classify, ending, predict};
use super::saving::{Bytes, Columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::data::points::Entries;
use crate::kernel::{self, Kernel, logistic, svm};
use crate::storage::from_bytes;

/// `ironfit._kernel.base.Kernel`: a name, gamma, coef0 and the degree.
#[derive(FromPyObject)]
pub struct KernelArgument(String, f64, f64, u32);

impl KernelArgument {
    fn kernel(&self) -> PyResult<Kernel> {
        let &Self(ref name, gamma, coef0, degree) = self;
        Ok(match name.as_str() {
            "linear" => Kernel::Linear,
            "poly" => Kernel::Polynomial { gamma, coef0, degree },
            "rbf" => Kernel::Rbf { gamma },
            "sigmoid" => Kernel::Sigmoid { gamma, coef0 },
            "precomputed" => Kernel::Precomputed,
            other => return Err(PyValueError::new_err(format!("unknown kernel {other:?}"))),
        })
    }
}

#[pyfunction]
pub fn overall_variance(py: Python, samples: SamplesArgument, run: Run) -> PyResult<f64> {
    run.on_rows(py, &samples, kernel::variance)
}

/// `ironfit._kernel.svm.Machine`.
#[derive(FromPyObject)]
pub struct Machine {
    c: f64,
    shrinks: bool,
    cache_bytes: f64,
    /// Zero for regression.
    n_classes: usize,
    epsilon: f64,
    /// For the folds of probabilities, if they are wanted.
    seed: Option<u64>,
}

#[pyfunction]
pub fn fit_svm<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    run: Run,
    kernel: KernelArgument,
    machine: Machine,
) -> PyResult<(KernelModel, Bound<'py, PyArray1<u32>>, Vec<Ending>)> {
    let Machine { c, shrinks, cache_bytes, n_classes, epsilon, seed } = machine;
    let params =
        svm::Params { kernel: kernel.kernel()?, c, shrinks, cache_bytes, limits: run.limits() };
    let fitted = run.on_rows(py, &samples, |context, rows| match n_classes {
        0 => svm::regress(context, rows, epsilon, &params),
        _ => svm::classify(context, rows, n_classes, &params, seed),
    })?;
    Ok((
        KernelModel(fitted.model),
        fitted.support.into_pyarray(py),
        fitted.outcomes.into_iter().map(ending).collect(),
    ))
}

#[pyfunction]
pub fn fit_kernel_logistic(
    py: Python,
    samples: SamplesArgument,
    run: Run,
    kernel: KernelArgument,
    c: f64,
    n_classes: usize,
    basis: Option<(usize, u64)>,
) -> PyResult<(KernelModel, Ending)> {
    let params = logistic::Params {
        kernel: kernel.kernel()?,
        c,
        n_classes,
        has_intercept: run.has_intercept(),
        basis,
        limits: run.limits(),
    };
    let (model, outcome) =
        run.on_rows(py, &samples, |context, rows| logistic::fit(context, rows, &params))?;
    Ok((KernelModel(model), ending(outcome)))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct KernelModel(kernel::KernelModel);

#[pymethods]
impl KernelModel {
    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        Ok(Self(from_bytes(data)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    #[getter]
    fn columns(&self) -> Columns {
        (self.0.expansion.points.n_columns(), Vec::new())
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.n_responses()
    }

    #[getter]
    fn has_probabilities(&self) -> bool {
        self.0.has_probabilities()
    }

    /// The stored rows' values, and if they are sparse, their starts and columns.
    #[getter]
    fn points<'py>(&self, py: Python<'py>) -> (Floats<'py>, Option<Entries>) {
        let points = &self.0.expansion.points;
        (points.values().to_pyarray(py), points.entries().cloned())
    }

    /// The coefficients by row, the intercepts, the rows' centre, and where their groups start.
    #[getter]
    fn terms<'py>(&self, py: Python<'py>) -> (Floats<'py>, Floats<'py>, Floats<'py>, Vec<usize>) {
        let expansion = &self.0.expansion;
        (
            expansion.coefficients.to_pyarray(py),
            self.0.intercepts.to_pyarray(py),
            expansion.centre.to_pyarray(py),
            expansion.starts.clone(),
        )
    }

    fn raw<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.raw(context, table))
    }

    fn ranks<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.ranks(context, table))
    }

    fn responses<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.responses(context, table))
    }

    fn classes<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Classes<'py> {
        classify(py, &table, n_jobs, |context, table| self.0.classes(context, table))
    }
}
