//! Imputation, resampling and the recoding of categories.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::call::{Matrix, predict, run};
use super::saving::{Bytes, Columns, to_bytes};
use super::table::TableArgument;
use crate::prepare::blend::{Blends, extend};
use crate::prepare::imputer::Imputer;
use crate::prepare::recoder::Recoder;
use crate::storage::from_bytes;

#[pyclass(frozen, module = "ironfit._core")]
pub struct LevelRecoder(Recoder);

#[pymethods]
impl LevelRecoder {
    #[new]
    fn new(levels: Vec<Vec<f64>>) -> Self {
        Self(Recoder::new(levels))
    }

    fn apply<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
        let view = table.view()?;
        let found = run(py, n_jobs, None, |context| self.0.apply(context, &view))?;
        Ok(found.map(|it| it.into_pyarray(py)))
    }
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct ImputerModel(Imputer);

#[pymethods]
impl ImputerModel {
    /// The model, and how many values each column has.
    #[staticmethod]
    fn fit<'py>(
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<(Self, Bound<'py, PyArray1<u32>>)> {
        let view = table.view()?;
        let found = run(py, n_jobs, None, |context| Imputer::new(context, &view));
        let (model, counts) = found.map_err(|error| table.explain(error))?;
        Ok((Self(model), counts.into_pyarray(py)))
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
        (self.0.shape().1, Vec::new())
    }

    /// The whole matrix counts as one response.
    #[getter]
    fn n_responses(&self) -> usize {
        1
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        count: usize,
        by_distance: bool,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| {
            self.0.transform(context, table, (count, by_distance))
        })
    }
}

#[derive(FromPyObject)]
pub enum FloatMatrix<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
}

#[pyfunction]
pub fn extend_by_blends<'py>(
    py: Python<'py>,
    rows: FloatMatrix,
    blends: (PyReadonlyArray1<i64>, PyReadonlyArray1<i64>, PyReadonlyArray1<f64>),
    n_jobs: Option<i64>,
) -> PyResult<Bound<'py, PyAny>> {
    let blends = &Blends {
        from: blends.0.as_slice()?,
        to: blends.1.as_slice()?,
        shares: blends.2.as_slice()?,
    };
    Ok(match &rows {
        FloatMatrix::Double(rows) => {
            let rows = rows.as_array();
            run(py, n_jobs, None, |context| extend(context, rows, blends, |it| it))?
                .into_pyarray(py)
                .into_any()
        }
        FloatMatrix::Single(rows) => {
            let rows = rows.as_array();
            run(py, n_jobs, None, |context| extend(context, rows, blends, |it| it as f32))?
                .into_pyarray(py)
                .into_any()
        }
    })
}
