//! Naive Bayes.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Classes, Floats, Matrix, classify, predict, run};
use super::saving::{Bytes, Columns, columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::bayes::{Reading, Scorer, Tally, Term, find_scales, tally};
use crate::storage::from_bytes;
use crate::storage::records::Record;

#[pyfunction]
pub fn find_column_scales(
    samples: SamplesArgument,
    columns: Vec<usize>,
) -> PyResult<Vec<(usize, f64, f64)>> {
    Ok(find_scales(&samples.view(&samples.0.view()?)?, columns))
}

/// `reading` has rows of origins, scales, thresholds and numbers of levels. Returns the parts of a
/// tally in their order, and the weight that one stands for in them.
#[pyfunction]
pub fn tally_classes<'py>(
    py: Python<'py>,
    samples: SamplesArgument,
    n_classes: usize,
    reading: PyReadonlyArray2<f64>,
    skips_zeros: bool,
    n_jobs: Option<i64>,
) -> PyResult<([Floats<'py>; 7], f64)> {
    let table = samples.0.view()?;
    let (rows, parts) = (
        samples.view(&table)?,
        reading.as_slice()?.chunks_exact(table.n_columns()).collect::<Vec<_>>(),
    );
    let [origins, scales, thresholds, levels] = parts[..] else {
        return Err(PyValueError::new_err("the reading does not match the columns"));
    };
    let levels: Vec<usize> = levels.iter().map(|&it| it as usize).collect();
    let reading = Reading { origins, scales, thresholds, levels: &levels, skips_zeros };
    let Tally { classes, sums, squares, absent, counts, lows, highs } =
        run(py, n_jobs, None, |context| tally(context, &rows, n_classes, &reading))
            .map_err(|error| samples.0.explain(error))?;
    Ok((
        [classes, sums, squares, absent, counts, lows, highs].map(|it| it.into_pyarray(py)),
        rows.weights.unit,
    ))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct BayesModel(Scorer);

#[pymethods]
impl BayesModel {
    /// `kinds` has each column's place in `ironfit._bayes.statistics.Kind`, and `details` its two numbers.
    #[new]
    fn new(
        priors: Vec<f64>,
        kinds: PyReadonlyArray1<u8>,
        details: PyReadonlyArray2<f64>,
        table: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let term = |(&kind, &[first, second]): (&u8, &[f64; 2])| {
            Term::read(&mut &[kind.into(), first, second][..])
        };
        let terms: Option<_> =
            kinds.as_slice()?.iter().zip(details.as_slice()?.as_chunks().0).map(term).collect();
        let terms = terms.ok_or_else(|| PyValueError::new_err("a column is of no known kind"))?;
        Ok(Self(Scorer::new(priors, terms, table.as_slice()?.to_vec())?))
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
        columns(
            self.0
                .terms()
                .iter()
                .map(|it| if let Term::Level(count) = it { *count as usize } else { 0 }),
        )
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.n_classes()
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
        classify(py, &table, n_jobs, |context, table| self.0.classes(context, table))
    }
}
