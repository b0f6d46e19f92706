//! The table encoder.

use pyo3::prelude::*;

use super::call::{Matrix, predict, run};
use super::saving::{Bytes, Columns, columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::prepare::encoder::{Encoder, Encoding};
use crate::prepare::survey::survey;
use crate::storage::{Stored, from_bytes};

/// For each column: the weight missing, the mean, deviation and range, and each level's weight.
type Surveys = Vec<(f64, f64, f64, f64, Vec<f64>)>;

/// Returns the total weight too. Weights are on a scale where one means one row.
#[pyfunction]
pub fn survey_columns(
    py: Python,
    samples: SamplesArgument,
    levels: Vec<usize>,
    n_jobs: Option<i64>,
) -> PyResult<(f64, Surveys)> {
    let table = samples.0.view()?;
    let rows = samples.view(&table)?;
    let surveys = run(py, n_jobs, None, |context| survey(context, &rows, &levels));
    let surveys = surveys.map_err(|error| samples.0.explain(error))?.into_iter();
    Ok((
        rows.weights.total,
        surveys
            .map(|it| {
                let deviation = if it.is_constant() { 0.0 } else { it.deviation };
                (it.missing, it.mean, deviation, it.high - it.low, it.levels)
            })
            .collect(),
    ))
}

#[derive(FromPyObject)]
pub enum EncodingArgument {
    Number(f64, f64, Vec<(f64, f64)>, bool),
    Category(Vec<Option<u32>>, u32),
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct EncoderModel(Encoder);

#[pymethods]
impl EncoderModel {
    #[new]
    fn new(columns: Vec<EncodingArgument>) -> PyResult<Self> {
        let convert = |column| match column {
            EncodingArgument::Number(mean, deviation, cycles, marks_missing) => {
                Encoding::Number { mean, deviation, cycles, marks_missing }
            }
            EncodingArgument::Category(places, width) => Encoding::Category { places, width },
        };
        let encoder = Encoder { columns: columns.into_iter().map(convert).collect() };
        encoder.validate()?;
        Ok(Self(encoder))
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
        columns(self.0.levels().into_iter())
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
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.transform(context, table))
    }
}
