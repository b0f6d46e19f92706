//! Nearest neighbours.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Classes, Matrix, indices, run};
use super::saving::{Bytes, Columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::error::Result;
use crate::neighbors::{Metric, Neighbors, Queries, Search, Targets, Wanted};
use crate::runtime::Context;
use crate::storage::from_bytes;

/// `p` is None for the cosine. `n_classes` is zero for values, and None for no targets.
#[pyfunction]
pub fn fit_neighbors(
    py: Python,
    samples: SamplesArgument,
    n_classes: Option<usize>,
    p: Option<f64>,
    algorithm: &str,
    count: usize,
    n_jobs: Option<i64>,
) -> PyResult<NeighborsModel> {
    let metric = match p {
        None => Metric::Cosine,
        Some(1.0) => Metric::Manhattan,
        Some(2.0) => Metric::Euclidean,
        Some(f64::INFINITY) => Metric::Chebyshev,
        Some(p) => Metric::Minkowski(p),
    };
    let search = match algorithm {
        "auto" => Search::Auto,
        "brute" => Search::Brute,
        _ => Search::Tree,
    };
    let table = samples.0.view()?;
    let rows = samples.view(&table)?;
    let targets = match n_classes {
        None => Targets::None,
        Some(0) => Targets::Values(rows.targets.to_vec()),
        Some(n_classes) => {
            Targets::Classes(n_classes, rows.targets.iter().map(|&it| it as u32).collect())
        }
    };
    let model = run(py, n_jobs, None, |context| {
        Neighbors::new(context, &rows, targets, metric, (search, count))
    });
    model.map(NeighborsModel).map_err(|error| samples.0.explain(error))
}

/// Runs `work` on a stretch of a table's rows, or on the stored rows if there is no table.
fn ask<T: Send>(
    py: Python,
    (table, stretch): (Option<TableArgument>, Option<(usize, usize)>),
    n_jobs: Option<i64>,
    work: impl FnOnce(&Context, &Queries) -> Result<T> + Send,
) -> PyResult<T> {
    let Some(table) = table else {
        return Ok(run(py, n_jobs, None, |context| work(context, &Queries::Own))?);
    };
    let view = table.view()?;
    let (start, end) = stretch.unwrap_or((0, usize::MAX));
    let queries = Queries::Rows(&view, start.min(view.n_rows())..end.min(view.n_rows()));
    run(py, n_jobs, None, |context| work(context, &queries)).map_err(|error| table.explain(error))
}

type Nearest<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<i64>>);
type Found<'py> = (Vec<usize>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>);

#[pyclass(frozen, module = "ironfit._core")]
pub struct NeighborsModel(Neighbors);

#[pymethods]
impl NeighborsModel {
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

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.n_responses()
    }

    #[getter]
    fn n_rows(&self) -> usize {
        self.0.shape().0
    }

    #[getter]
    fn method(&self, py: Python) -> PyResult<&'static str> {
        Ok(run(py, None, None, |context| self.0.method(context))?)
    }

    /// `count` neighbours of each query, or else all within `radius` and how many those are.
    fn find<'py>(
        &self,
        py: Python<'py>,
        table: Option<TableArgument>,
        stretch: Option<(usize, usize)>,
        count: Option<usize>,
        radius: f64,
        n_jobs: Option<i64>,
    ) -> PyResult<Found<'py>> {
        let wanted = count.map_or(Wanted::Radius(radius), Wanted::Count);
        let found = ask(py, (table, stretch), n_jobs, |context, queries| {
            self.0.find(context, queries, wanted)
        })?;
        Ok((found.counts, found.distances.into_pyarray(py), found.rows.into_pyarray(py)))
    }

    /// `find` with a count, as two matrices.
    fn nearest<'py>(
        &self,
        py: Python<'py>,
        table: Option<TableArgument>,
        count: usize,
        n_jobs: Option<i64>,
    ) -> PyResult<Nearest<'py>> {
        let found = ask(py, (table, None), n_jobs, |context, queries| {
            self.0.find(context, queries, Wanted::Count(count))
        })?;
        let (shape, whole) = ((found.rows.len() / count, count), "each query has as many");
        Ok((
            Array2::from_shape_vec(shape, found.distances).expect(whole).into_pyarray(py),
            Array2::from_shape_vec(shape, found.rows).expect(whole).into_pyarray(py),
        ))
    }

    fn responses<'py>(
        &self,
        py: Python<'py>,
        table: Option<TableArgument>,
        count: usize,
        by_distance: bool,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        Ok(ask(py, (table, None), n_jobs, |context, queries| {
            self.0.responses(context, (queries, count, by_distance))
        })?
        .into_pyarray(py))
    }

    fn classes<'py>(
        &self,
        py: Python<'py>,
        table: Option<TableArgument>,
        count: usize,
        by_distance: bool,
        n_jobs: Option<i64>,
    ) -> Classes<'py> {
        Ok(ask(py, (table, None), n_jobs, |context, queries| {
            self.0.classes(context, (queries, count, by_distance)).map(indices)
        })?
        .into_pyarray(py))
    }

    /// The responses, given each query's neighbours and their weights.
    fn tally<'py>(
        &self,
        py: Python<'py>,
        rows: PyReadonlyArray2<i64>,
        weights: PyReadonlyArray2<f64>,
    ) -> Matrix<'py, f64> {
        let (rows, weights) = (rows.as_array(), weights.as_array());
        if rows.dim() != weights.dim() || rows.iter().any(|&it| it as usize >= self.n_rows()) {
            return Err(PyValueError::new_err("the weights do not match the neighbours"));
        }
        let mut all = Array2::zeros((rows.nrows(), self.0.n_responses()));
        for ((mut out, rows), weights) in
            all.rows_mut().into_iter().zip(rows.rows()).zip(weights.rows())
        {
            let voters = weights.iter().zip(rows).map(|(&weight, &row)| (weight, row as u32));
            self.0.tally(voters, out.as_slice_mut().expect("a new array is contiguous"));
        }
        Ok(all.into_pyarray(py))
    }
}
