//! The multilayer perceptron.

use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use super::call::{Classes, Ending, Floats, Matrix, Run, classify, ending, predict};
use super::saving::{Bytes, Columns, to_bytes};
use super::stream::PythonStream;
use super::table::{SamplesArgument, TableArgument};
use crate::neural::{Activation, Mlp, Params, Schedule, Solver, train};
use crate::optim::momentum::Rule;
use crate::storage::from_bytes;

/// `ironfit._neural.settings.Design`, which Python has validated.
#[derive(FromPyObject)]
pub struct Design {
    hidden: Vec<usize>,
    activation: String,
    solver: String,
    schedule: String,
    rate: f64,
    power: f64,
    momentum: f32,
    looks_ahead: bool,
    decays: (f32, f32),
    epsilon: f32,
    alpha: f64,
    dropout: f32,
    batch_size: usize,
    shuffles: bool,
    pretrains: bool,
    patience: usize,
    seed: u64,
}

/// The losses, the validation losses and scores, and the losses of pretraining.
type Curves = (Vec<f64>, Vec<f64>, Vec<f64>, Vec<Vec<f64>>);

/// `held` has rows of the same table.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
pub fn fit_mlp(
    py: Python,
    samples: SamplesArgument,
    held: Option<SamplesArgument>,
    run: Run,
    design: Design,
    n_classes: usize,
    earlier: Option<&MlpModel>,
    further: Option<PythonStream>,
) -> PyResult<(MlpModel, Curves, Ending)> {
    let Design {
        hidden,
        rate,
        alpha,
        dropout,
        batch_size,
        shuffles,
        pretrains,
        patience,
        seed,
        ..
    } = design;
    let activation = match &*design.activation {
        "relu" => Activation::Relu,
        "tanh" => Activation::Tanh,
        "logistic" => Activation::Logistic,
        _ => Activation::Identity,
    };
    let solver = match &*design.solver {
        "adam" => Solver::Steps(Rule::Adam { decays: design.decays, epsilon: design.epsilon }),
        "sgd" => Solver::Steps(Rule::Momentum {
            share: design.momentum,
            looks_ahead: design.looks_ahead,
        }),
        _ => Solver::Lbfgs,
    };
    let schedule = match &*design.schedule {
        "invscaling" => Schedule::Falling(design.power),
        "adaptive" => Schedule::Adaptive,
        _ => Schedule::Constant,
    };
    let limits = run.limits();
    let params = Params {
        hidden,
        activation,
        n_classes,
        solver,
        rate,
        schedule,
        alpha,
        dropout,
        batch_size,
        shuffles,
        pretrains,
        patience,
        limits,
        seed,
    };
    let (table, earlier) = (samples.0.view()?, earlier.map(|it| &it.0));
    let held = held.as_ref().map(|it| it.view(&table)).transpose()?;
    let (model, history) = run.on_rows(py, &samples, |context, rows| {
        train(context, (rows, held.as_ref()), PythonStream::borrowed(&further), &params, earlier)
    })?;
    let curves =
        (history.losses, history.validation_losses, history.validation_scores, history.pretraining);
    Ok((MlpModel(model), curves, ending(history.outcome)))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct MlpModel(Mlp);

#[pymethods]
impl MlpModel {
    #[staticmethod]
    fn from_bytes(data: &[u8]) -> PyResult<Self> {
        Ok(Self(from_bytes(data)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    #[getter]
    fn columns(&self) -> Columns {
        (self.0.sizes[0], Vec::new())
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.n_responses()
    }

    #[getter]
    fn layers<'py>(&self, py: Python<'py>) -> Vec<(Bound<'py, PyArray2<f64>>, Floats<'py>)> {
        self.0
            .layers()
            .into_iter()
            .map(|(weights, biases)| (weights.into_pyarray(py), biases.into_pyarray(py)))
            .collect()
    }

    fn pruned(&self, share: f64) -> Self {
        Self(self.0.pruned(share))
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
