//! Linear models: the fitted model, and what their fits share.

pub mod classify;
pub mod lasso;
pub mod least_squares;
pub mod pooled;

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Classes, Ending, Floats, Matrix, Run, ending, predict, run};
use super::table::{SamplesArgument, TableArgument};
use crate::bindings::saving::{Bytes, Columns, to_bytes};
use crate::data::design::Design;
use crate::error::Result;
use crate::linear;
use crate::linear::lasso::Fold;
use crate::loss::Link;
use crate::runtime::Context;
use crate::storage::from_bytes;

impl Run {
    fn on<T: Send>(
        &self,
        py: Python,
        samples: &SamplesArgument,
        work: impl FnOnce(&Context, &Design) -> Result<T> + Send,
    ) -> PyResult<T> {
        let has_intercept = self.has_intercept();
        self.on_rows(py, samples, |context, rows| {
            work(context, &Design::new(rows, has_intercept).levelled(context)?)
        })
    }
}

type FoldArgument<'py> = (PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>);

fn folds<'a>(folds: &'a [FoldArgument]) -> PyResult<Vec<Fold<'a>>> {
    folds
        .iter()
        .map(|(train, test)| Ok(Fold { train: train.as_slice()?, test: test.as_slice()? }))
        .collect()
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct LinearModel(linear::LinearModel);

#[pymethods]
impl LinearModel {
    /// `rows` has, for each output, the intercept and then the coefficients.
    #[new]
    fn new(rows: PyReadonlyArray2<f64>, link: &str) -> PyResult<Self> {
        let rows = rows.as_array();
        let link = match (link, rows.nrows()) {
            ("identity", _) => Link::Identity,
            ("logit", 1) => Link::Logit,
            ("logit", _) => Link::Softmax,
            _ => return Err(PyValueError::new_err(format!("unknown link {link:?}"))),
        };
        Ok(Self(linear::LinearModel::new(
            rows.iter().copied().collect(),
            rows.ncols().saturating_sub(1),
            link,
        )?))
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        Ok(Self(from_bytes(data)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    #[getter]
    fn columns(&self) -> Columns {
        (self.0.n_features(), Vec::new())
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.n_responses()
    }

    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> Matrix<'py, f64> {
        numpy::PyArrayMethods::reshape(
            &self.0.rows().to_pyarray(py),
            [self.0.outputs(), 1 + self.0.n_features()],
        )
    }

    #[getter]
    fn has_memory(&self) -> bool {
        self.0.memory.is_some()
    }

    /// Of a least-squares fit: the rows' weight, the targets' squares, the columns' means, and a
    /// root of the inverse of their centred products.
    fn spread<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(f64, Floats<'py>, Floats<'py>, Bound<'py, numpy::PyArray2<f64>>)> {
        let memory = self
            .0
            .memory
            .as_ref()
            .ok_or_else(|| PyValueError::new_err("the model kept no sums"))?;
        let (root, (weight, squares)) =
            (run(py, None, None, |context| memory.inverse_root(context))?, memory.totals());
        let root = Array2::from_shape_fn(root.shape(), |at| root[at]).into_pyarray(py);
        Ok((weight, squares.into_pyarray(py), PyArray1::from_iter(py, memory.means()), root))
    }

    fn raw<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.raw(context, table))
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
        super::call::classify(py, &table, n_jobs, |context, table| self.0.classes(context, table))
    }
}
