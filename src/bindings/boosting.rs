//! Gradient boosting.

use ndarray::ArrayView2;
use numpy::{IntoPyArray, PyArray1, PyArray3, PyReadonlyArray2, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Classes, Matrix, classify, predict, run};
use super::saving::{Bytes, Columns, columns, to_bytes};
use super::stream::{PythonRelay, PythonStream, Sketches};
use super::table::{SamplesArgument, TableArgument};
use crate::data::peers::Peers;
use crate::ensemble::boosting::{
    CustomLoss, Derivatives, EarlyStopping, Feed, Model, Params, Task, train, train_streamed,
};
use crate::error::Result;
use crate::loss::Loss;
use crate::storage::from_bytes;

/// `ironfit._ensemble.boosting_settings.Settings`, which Python has validated.
#[derive(FromPyObject)]
pub struct Settings {
    loss: String,
    n_classes: usize,
    alpha: f64,
    n_estimators: usize,
    learning_rate: f64,
    max_leaf_nodes: Option<usize>,
    max_depth: Option<usize>,
    min_samples_split: usize,
    min_samples_leaf: usize,
    l2_regularization: Option<f64>,
    max_bins: usize,
    subsample: f64,
    max_features: usize,
    monotonic_cst: Vec<i8>,
    n_iter_no_change: Option<usize>,
    tol: f64,
    seed: u64,
}

impl Settings {
    fn into_params(self) -> PyResult<Params> {
        let loss = match self.loss.as_str() {
            "squared_error" => Loss::Squared,
            "absolute_error" => Loss::Absolute,
            "huber" => Loss::Huber { delta: 0.0 },
            "quantile" => Loss::Quantile { level: self.alpha },
            "poisson" => Loss::Poisson,
            "gamma" => Loss::Gamma,
            "log_loss" => Loss::log_loss(self.n_classes),
            other => return Err(PyValueError::new_err(format!("unknown loss {other:?}"))),
        };
        Ok(Params {
            loss,
            huber_level: self.alpha,
            rounds: self.n_estimators,
            learning_rate: self.learning_rate,
            max_leaves: self.max_leaf_nodes.unwrap_or(usize::MAX),
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            min_samples_split: self.min_samples_split,
            min_samples_leaf: self.min_samples_leaf,
            l2: self.l2_regularization,
            max_bins: self.max_bins,
            subsample: self.subsample,
            max_features: self.max_features,
            monotone: self.monotonic_cst,
            early_stopping: self
                .n_iter_no_change
                .map(|patience| EarlyStopping { patience, tolerance: self.tol }),
            seed: self.seed,
        })
    }
}

/// A Python function from targets and raw predictions to gradients and Hessians or `None`.
struct PythonLoss(Py<PyAny>);

impl CustomLoss for PythonLoss {
    fn derivatives(&self, targets: &[f64], raw: ArrayView2<f64>) -> Result<Derivatives> {
        Python::attach(|py| {
            let returned = self.0.bind(py).call1((targets.to_pyarray(py), raw.to_pyarray(py)))?;
            let (gradients, hessians): (PyReadonlyArray2<f64>, Option<PyReadonlyArray2<f64>>) =
                returned.extract()?;
            let own = |array: PyReadonlyArray2<f64>| array.as_array().to_owned();
            Ok(Derivatives { gradients: own(gradients), hessians: hessians.map(own) })
        })
    }
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "mirrors the Python signature")]
pub fn fit_boosting(
    py: Python,
    settings: Settings,
    training: SamplesArgument,
    validation: Option<SamplesArgument>,
    levels: Vec<u32>,
    custom_loss: Option<Py<PyAny>>,
    earlier: Option<&Bound<BoostedModel>>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<BoostedModel> {
    let params = settings.into_params()?;
    let table = training.0.view()?;
    let samples = training.view(&table)?;
    let held_table = validation.as_ref().map(|it| it.0.view()).transpose()?;
    let held_out = validation
        .as_ref()
        .zip(held_table.as_ref())
        .map(|(it, table)| it.view(table))
        .transpose()?;
    if let Some((argument, table)) = validation.as_ref().zip(held_table.as_ref()) {
        let checked = run(py, n_jobs, None, |context| table.check(context, levels.len()));
        let name = if argument.0.is(&training.0) { "X" } else { "X_val" };
        checked.map_err(|error| argument.0.explain_as(name, error))?;
    }
    let custom_loss = custom_loss.map(PythonLoss);
    let task = Task {
        validation: held_out.as_ref(),
        custom_loss: custom_loss.as_ref().map(|loss| loss as &dyn CustomLoss),
        earlier: earlier.map(|model| &model.get().0),
        ..Task::new(&samples, &levels)
    };
    let model = run(py, n_jobs, progress.as_ref(), |context| train(context, &params, &task));
    model.map(BoostedModel).map_err(|error| training.0.explain(error))
}

/// `ironfit._batches.boosting.Feed`.
#[derive(FromPyObject)]
pub struct FeedArgument<'py> {
    stream: PythonStream,
    counts: [usize; 2],
    sketches: PyRef<'py, Sketches>,
    levels: Vec<u32>,
    is_lean: bool,
    rank: usize,
    n_peers: usize,
    relay: PythonRelay,
}

#[pyfunction]
pub fn boost_stream(
    py: Python,
    settings: Settings,
    feed: FeedArgument,
    custom_loss: Option<Py<PyAny>>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<BoostedModel> {
    let (params, custom_loss) = (settings.into_params()?, custom_loss.map(PythonLoss));
    let feed = Feed {
        stream: &feed.stream,
        counts: feed.counts,
        sketches: &feed.sketches.0,
        levels: &feed.levels,
        custom_loss: custom_loss.as_ref().map(|loss| loss as &dyn CustomLoss),
        peers: Peers::new(feed.rank, feed.n_peers, &feed.relay),
        is_lean: feed.is_lean,
    };
    let model =
        run(py, n_jobs, progress.as_ref(), |context| train_streamed(context, &params, &feed));
    Ok(BoostedModel(model?))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct BoostedModel(Model);

#[pymethods]
impl BoostedModel {
    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> PyResult<Self> {
        Ok(Self(py.detach(|| from_bytes(data))?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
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

    fn increments<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
        start: usize,
        stop: usize,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.increments(context, table, start..stop))
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        predict(py, &table, n_jobs, |context, table| {
            self.0.trees.explain(context, table, &self.0.baseline)
        })
    }

    /// The responses for raw predictions, both with a row for each output.
    fn respond<'py>(
        &self,
        py: Python<'py>,
        raw: PyReadonlyArray2<f64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(self.0.link.respond(raw.as_slice()?, raw.as_array().ncols()).into_pyarray(py))
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.link.responses(self.0.baseline.len())
    }

    #[getter]
    fn columns(&self) -> Columns {
        columns(self.0.trees.levels().iter().map(|&it| it as usize))
    }

    #[getter]
    fn baseline<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.baseline.to_pyarray(py)
    }

    #[getter]
    fn train_loss<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.train_loss.to_pyarray(py)
    }

    #[getter]
    fn validation_loss<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.validation_loss.to_pyarray(py)
    }

    #[getter]
    fn importances<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.importances().into_pyarray(py)
    }
}
