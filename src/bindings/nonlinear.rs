//! Nonlinear least squares.

use ndarray::{Array1, Array2, ArrayView2};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use serde::Deserialize;
use serde::de::value::{Error as NameError, StrDeserializer};

use super::call::{Floats, Matrix, run};
use crate::error::Result;
use crate::loss::Loss;
use crate::nonlinear::{Called, Curves, Estimate, Function, Node, Operation, Program};
use crate::optim::least_squares::{Residuals, Rule, Settings};

/// `ironfit._nonlinear.settings.Settings`, which Python has validated.
#[derive(FromPyObject)]
pub struct SettingsArgument(
    PyBackedStr,
    PyBackedStr,
    f64,
    Vec<(f64, f64)>,
    f64,
    f64,
    usize,
    Option<i64>,
);

impl SettingsArgument {
    /// With `n_jobs`.
    fn read(self) -> (Settings, Option<i64>) {
        let Self(
            rule,
            loss,
            delta,
            bounds,
            cost_tolerance,
            step_tolerance,
            max_evaluations,
            n_jobs,
        ) = self;
        let rule = match &*rule {
            "gauss-newton" => Rule::GaussNewton,
            "gradient-descent" => Rule::GradientDescent,
            _ => Rule::LevenbergMarquardt,
        };
        let loss = match &*loss {
            "huber" => Loss::Huber { delta },
            "soft_l1" => Loss::SoftL1 { delta },
            "cauchy" => Loss::Cauchy { delta },
            _ => Loss::Squared,
        };
        (Settings { rule, loss, bounds, cost_tolerance, step_tolerance, max_evaluations }, n_jobs)
    }
}

/// `ironfit._nonlinear.result.Estimates` names the parts: a row for each fit, and the costs
/// of the first.
type Estimates<'py> = (Bound<'py, PyArray2<f64>>, Floats<'py>);

fn pack(py: Python<'_>, mut estimates: Vec<Estimate>) -> Estimates<'_> {
    let (mut values, size) = (Vec::new(), estimates[0].x.len());
    values.reserve(estimates.len() * (6 + size * (size + 2)));
    for it in &estimates {
        let counts = [it.reason as usize, it.iterations, it.evaluations, it.freedom];
        values.extend(counts.map(|count| count as f64).into_iter().chain([it.cost, it.dispersion]));
        values.extend(&it.x);
        values.extend(it.undetermined.iter().map(|&it| f64::from(it)));
        values.extend(&it.root);
    }
    let rows = Array2::from_shape_vec((estimates.len(), values.len() / estimates.len()), values);
    (
        rows.expect("the rows are alike").into_pyarray(py),
        std::mem::take(&mut estimates[0].costs).into_pyarray(py),
    )
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct Expression(Program);

fn views<'a>(arrays: &'a [PyReadonlyArray2<f64>]) -> Vec<ArrayView2<'a, f64>> {
    arrays.iter().map(|it| it.as_array()).collect()
}

#[pymethods]
impl Expression {
    /// A node is a name, then a constant or a place, then two more places.
    #[new]
    fn new(
        nodes: Vec<(PyBackedStr, f64, u32, u32)>,
        n_parameters: usize,
        n_columns: usize,
    ) -> PyResult<Self> {
        let read = |(name, first, second, third): (PyBackedStr, f64, u32, u32)| {
            Ok(match &*name {
                "constant" => Node::constant(first),
                "parameter" => Node::Parameter(first as u32),
                "column" => Node::Column(first as u32),
                name => Node::Apply(
                    Operation::deserialize(StrDeserializer::new(name))?,
                    [first as u32, second, third],
                ),
            })
        };
        let nodes: std::result::Result<Vec<Node>, NameError> =
            nodes.into_iter().map(read).collect();
        let nodes = nodes.map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self(Program::new(&nodes, n_parameters, n_columns)?))
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<PyReadonlyArray2<f64>>,
        targets: PyReadonlyArray2<f64>,
        factors: Option<PyReadonlyArray2<f64>>,
        starts: PyReadonlyArray2<f64>,
        settings: SettingsArgument,
    ) -> PyResult<Estimates<'py>> {
        let (data, starts) =
            ((targets.as_array(), factors.as_ref().map(|it| it.as_array())), starts.as_array());
        let (curves, (settings, n_jobs)) =
            (Curves::new(&self.0, views(&columns), data.0.dim())?, settings.read());
        Ok(pack(py, run(py, n_jobs, None, |context| curves.fit(context, data, starts, &settings))?))
    }

    /// For each row of parameters and each point, the derivatives if asked for, and the value.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<PyReadonlyArray2<f64>>,
        n_points: usize,
        parameters: PyReadonlyArray2<f64>,
        with_derivatives: bool,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let parameters = parameters.as_array();
        let curves = Curves::new(&self.0, views(&columns), (parameters.nrows(), n_points))?;
        Ok(run(py, n_jobs, None, |context| curves.evaluate(context, parameters, with_derivatives))?
            .into_pyarray(py))
    }

    /// Whether its values are `expected`, but for rounding. Neither need be finite where the other is not.
    fn agrees(
        &self,
        py: Python,
        columns: Vec<PyReadonlyArray2<f64>>,
        parameters: PyReadonlyArray1<f64>,
        expected: PyReadonlyArray1<f64>,
    ) -> PyResult<bool> {
        let (parameters, expected) =
            (parameters.as_array().insert_axis(ndarray::Axis(0)), expected.as_array());
        let curves = Curves::new(&self.0, views(&columns), (1, expected.len()))?;
        let found = run(py, Some(1), None, |context| curves.evaluate(context, parameters, false))?;
        let largest =
            expected.iter().filter(|it| it.is_finite()).fold(0.0, |all: f64, it| all.max(it.abs()));
        let is_near = |(a, b): (&f64, &f64)| {
            (a - b).abs() <= 1e-9 * largest + 1e-300 || !(a.is_finite() || b.is_finite())
        };
        Ok(found.iter().zip(expected).all(is_near))
    }
}

/// `ironfit._nonlinear.callback.Callback`: the function, its derivatives or None, the number of
/// residuals, their precision, and the length of their targets.
#[derive(FromPyObject)]
pub struct Callback(Py<PyAny>, Option<Py<PyAny>>, usize, f64, f64);

fn call_into(function: &Py<PyAny>, x: &[f64], out: &mut [f64]) -> Result<()> {
    Ok(Python::attach(|py| {
        let result = function.call1(py, (PyArray1::from_slice(py, x),))?;
        let result = result.extract::<PyReadonlyArray1<f64>>(py)?;
        let (values, wanted) = (result.as_slice()?, out.len());
        if values.len() != wanted {
            return Err(PyValueError::new_err(format!(
                "The function returned {} values, after {wanted} at the start.",
                values.len()
            )));
        }
        out.copy_from_slice(values);
        Ok(())
    })?)
}

impl Function for &Callback {
    fn values(&mut self, x: &[f64], out: &mut [f64]) -> Result<()> {
        call_into(&self.0, x, out)
    }

    fn derivatives(&mut self, x: &[f64], out: &mut [f64]) -> Result<bool> {
        self.1.as_ref().map_or(Ok(false), |function| call_into(function, x, out).map(|()| true))
    }
}

#[pyfunction]
pub fn minimise_residuals(
    py: Python<'_>,
    callback: Callback,
    start: Vec<f64>,
    settings: SettingsArgument,
) -> PyResult<Estimates<'_>> {
    let (settings, n_jobs) = settings.read();
    let estimate = run(py, n_jobs, None, |context| {
        let mut problem =
            Called::new(&callback, callback.2, (callback.3, callback.4), &settings.bounds)?;
        Estimate::new(context, &mut problem, &start, &settings)
    })?;
    Ok(pack(py, vec![estimate]))
}

/// A row of derivatives for each variable, which are NaN unless every residual is finite.
#[pyfunction]
pub fn differentiate(
    py: Python<'_>,
    callback: Callback,
    x: Vec<f64>,
    bounds: Vec<(f64, f64)>,
) -> Matrix<'_, f64> {
    let mut problem = Called::new(&callback, callback.2, (callback.3, callback.4), &bounds)?;
    problem.sharpen();
    if problem.call(Loss::Squared, &x, f64::INFINITY)?.1.is_none() {
        problem.derivatives.fill(f64::NAN);
    }
    let rows = Array1::from(problem.derivatives).into_shape_with_order((x.len(), callback.2));
    Ok(rows.expect("the length matches").into_pyarray(py))
}
