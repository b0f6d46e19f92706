//! Borrows the arrays that Python's input layer hands over.

use std::cell::OnceCell;

use ndarray::{Array2, Dimension};
use numpy::{PyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::call::{Matrix, predict};
use crate::data::copy::rows_with_gaps;
use crate::data::points::Points;
use crate::data::samples::{Samples, Weights};
use crate::data::table::{Rows, Sparse, Table, Values};
use crate::error::Error;

type SparseParts<'py> =
    (usize, PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i32>, Bound<'py, PyAny>);

enum Arrays<'py> {
    Dense(Bound<'py, PyAny>),
    Columns(Vec<Bound<'py, PyAny>>),
    /// The number of columns, then CSR's `indptr`, `indices` and `data`.
    Sparse(SparseParts<'py>),
}

/// `ironfit._input.Table`: the arrays, and the columns' names or `None`.
pub struct TableArgument<'py> {
    arrays: Arrays<'py>,
    reordered: OnceCell<SparseParts<'py>>,
    names: Bound<'py, PyAny>,
    object: Bound<'py, PyAny>,
}

impl<'py> FromPyObject<'_, 'py> for TableArgument<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (data, names): (Bound<PyAny>, _) = object.extract()?;
        let arrays = if data.is_instance_of::<PyList>() {
            Arrays::Columns(data.extract()?)
        } else if data.is_instance_of::<PyTuple>() {
            Arrays::Sparse(data.extract()?)
        } else {
            Arrays::Dense(data)
        };
        Ok(Self { arrays, reordered: OnceCell::new(), names, object: object.to_owned() })
    }
}

fn values<'a, D: Dimension + 'a>(array: &'a Bound<PyAny>) -> PyResult<Values<'a, D>> {
    macro_rules! try_types {
        ($($variant:ident($type:ty)),*) => {$(
            if let Ok(array) = array.cast::<PyArray<$type, D>>() {
                // SAFETY: the array outlives the view and nothing in this crate writes to it. The
                // checked borrow takes time quadratic in the number of columns of one frame.
                return Ok(Values::$variant(unsafe { array.as_array() }));
            }
        )*};
    }
    try_types!(F64(f64), F32(f32), I64(i64), I32(i32), U8(u8));
    Err(PyTypeError::new_err("expected an array of float64, float32, int64, int32 or uint8"))
}

fn sparse<'a>(parts: &'a SparseParts) -> PyResult<Option<Sparse<'a>>> {
    let (n_columns, starts, columns, data) = parts;
    Ok(Sparse::new(*n_columns, starts.as_slice()?, columns.as_slice()?, values(data)?)?)
}

impl<'py> TableArgument<'py> {
    pub fn view(&self) -> PyResult<Table<'_>> {
        Ok(match &self.arrays {
            Arrays::Dense(array) => Table::Dense(values(array)?),
            Arrays::Columns(columns) => {
                Table::Columns(columns.iter().map(values).collect::<PyResult<_>>()?)
            }
            Arrays::Sparse(parts) => Table::Sparse(match sparse(parts)? {
                Some(matrix) => matrix,
                None => self.reordered(parts)?,
            }),
        })
    }

    /// SciPy's note that a matrix is in order outlives a change to its indices.
    fn reordered(&self, parts: &SparseParts<'py>) -> PyResult<Sparse<'_>> {
        if self.reordered.get().is_none() {
            let (n_columns, starts, columns, data) = parts;
            let schema = self.object.py().import("ironfit._input.schema")?;
            let arrays = (n_columns, starts.as_any(), columns.as_any(), data);
            let found = schema.call_method1("reordered", arrays)?.extract()?;
            self.reordered.get_or_init(|| found);
        }
        let found = self.reordered.get().map(sparse).transpose()?.flatten();
        found.ok_or_else(|| PyTypeError::new_err("expected a sparse matrix that SciPy can sort"))
    }

    pub fn is(&self, other: &TableArgument) -> bool {
        self.object.is(&other.object)
    }

    /// The exception for an error, with a column called by its name.
    pub fn explain(&self, error: Error) -> PyErr {
        self.explain_as("X", error)
    }

    pub fn explain_as(&self, argument: &str, error: Error) -> PyErr {
        let (Error::Infinite { column } | Error::Column { column, .. }) = error else {
            return error.into();
        };
        let name = self.names.get_item(column).and_then(|name| name.repr());
        let name = name.map_or(column.to_string(), |name| name.to_string());
        if let Error::Column { reason, .. } = error {
            return PyValueError::new_err(format!("Column {name} of {argument} {reason}"));
        }
        PyValueError::new_err(format!(
            "Input {argument} contains infinity in column {name}. Replace it with NaN (missing) or a finite value."
        ))
    }
}

/// `ironfit._input.Samples`: a table, the rows to use or `None`, targets, and weights or `None`.
#[derive(FromPyObject)]
pub struct SamplesArgument<'py>(
    pub TableArgument<'py>,
    Option<PyReadonlyArray1<'py, u32>>,
    PyReadonlyArrayDyn<'py, f64>,
    Option<PyReadonlyArray1<'py, f64>>,
);

impl SamplesArgument<'_> {
    pub fn view<'a>(&'a self, table: &'a Table<'a>) -> PyResult<Samples<'a>> {
        let rows = self.1.as_ref().map(|rows| rows.as_slice()).transpose()?;
        let weights = self.3.as_ref().map(|weights| weights.as_slice()).transpose()?;
        Ok(Samples::new(table, rows, self.2.as_slice()?, weights)?)
    }

    /// For one batch among others, whose weights must keep their unit.
    pub fn view_as_given<'a>(&'a self, table: &'a Table<'a>) -> PyResult<Samples<'a>> {
        let (samples, weights) = (self.view(table)?, self.3.as_ref().map(|it| it.as_slice()));
        Ok(Samples { weights: Weights::as_given(weights.transpose()?, samples.count()), ..samples })
    }
}

/// The table as a matrix of finite floats.
#[pyfunction]
pub fn dense_rows<'py>(
    py: Python<'py>,
    table: TableArgument,
    is_training: bool,
    n_jobs: Option<i64>,
) -> Matrix<'py, f64> {
    predict(py, &table, n_jobs, |context, table| {
        let rows = Rows::Range(0..table.n_rows());
        let points = Points::gather(context, table, &rows, false)?;
        if is_training {
            points.check_sizes(table, &rows)?;
        }
        let shape = (table.n_rows(), table.n_columns());
        Ok(Array2::from_shape_vec(shape, points.into_values()).expect("the length matches"))
    })
}

/// The table as a matrix, with NaN where a value is missing.
#[pyfunction]
pub fn gappy_rows<'py>(
    py: Python<'py>,
    table: TableArgument,
    n_jobs: Option<i64>,
) -> Matrix<'py, f64> {
    predict(py, &table, n_jobs, |context, table| {
        let values = rows_with_gaps(context, table)?;
        Ok(Array2::from_shape_vec((table.n_rows(), table.n_columns()), values)
            .expect("the length matches"))
    })
}
