//! AdaBoost, on our trees or on any Python estimator.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;

use super::call::{Matrix, predict, run};
use super::forest::{ForestModel, TreeSettings};
use super::saving::{Bytes, Columns, columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::data::samples::Weights;
use crate::ensemble::adaboost::{AdaBoost, Learner, Params, Shape, TreeLearner, boost};
use crate::ensemble::forest::Forest;
use crate::error::Result;
use crate::runtime::Context;
use crate::storage::from_bytes;
use crate::tree::cart::Ranked;

/// `ironfit._ensemble.adaboost_base.AdaBoostSettings`, which Python has validated.
#[derive(FromPyObject)]
pub struct Settings {
    n_estimators: usize,
    learning_rate: f64,
    n_classes: usize,
    loss: String,
    resamples: bool,
    seed: u64,
}

impl From<Settings> for Params {
    fn from(settings: Settings) -> Self {
        let shape = match settings.loss.as_str() {
            "square" => Shape::Square,
            "exponential" => Shape::Exponential,
            _ => Shape::Linear,
        };
        let Settings { n_estimators: rounds, learning_rate, n_classes, resamples, seed, .. } =
            settings;
        Self { rounds, learning_rate, n_classes, shape, resamples, seed }
    }
}

#[pyfunction]
pub fn boost_trees(
    py: Python,
    settings: Settings,
    tree: TreeSettings,
    training: SamplesArgument,
    levels: Vec<u32>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<AdaBoostModel> {
    let (params, tree_params, table) =
        (Params::from(settings), tree.params(false)?, training.0.view()?);
    let samples = training.view(&table)?;
    let tree_params =
        if params.resamples { tree_params.counting_draws(samples.count()) } else { tree_params };
    let model = run(py, n_jobs, progress.as_ref(), |context| {
        let data = Ranked::new(context, &samples, &levels, tree.width)?;
        let mut learner = TreeLearner { data: &data, params: &tree_params, trees: Vec::new() };
        let record = boost(context, &params, samples.targets, &samples.weights, &mut learner)?;
        Ok(AdaBoost::new(params.n_classes, record, levels, learner.trees))
    });
    model.map(AdaBoostModel).map_err(|error| training.0.explain(error))
}

/// A Python function from weights and a seed to predictions.
struct PythonLearner(Py<PyAny>);

impl Learner for PythonLearner {
    fn fit(&mut self, _: &Context, weights: Vec<f64>, seed: u64) -> Result<Vec<f64>> {
        Python::attach(|py| {
            let returned = self.0.bind(py).call1((weights.into_pyarray(py), seed))?;
            let predictions: PyReadonlyArray1<f64> = returned.extract()?;
            Ok(predictions.as_array().to_vec())
        })
    }
}

#[pyfunction]
pub fn boost_learner(
    py: Python,
    settings: Settings,
    learner: Py<PyAny>,
    targets: PyReadonlyArray1<f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    levels: Vec<u32>,
    progress: Option<Py<PyAny>>,
) -> PyResult<AdaBoostModel> {
    let (params, targets) = (Params::from(settings), targets.as_slice()?);
    let weights =
        Weights::new(weights.as_ref().map(|it| it.as_slice()).transpose()?, targets.len());
    let record = run(py, Some(1), progress.as_ref(), |context| {
        boost(context, &params, targets, &weights, &mut PythonLearner(learner))
    })?;
    Ok(AdaBoostModel(AdaBoost::new(params.n_classes, record, levels, Vec::new())))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct AdaBoostModel(AdaBoost);

#[pymethods]
impl AdaBoostModel {
    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> PyResult<Self> {
        Ok(Self(py.detach(|| from_bytes(data))?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    /// Combines the decisions of our trees from `start` up to `stop`.
    fn combined<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
        start: usize,
        stop: usize,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.combined(context, table, start..stop))
    }

    /// Combines given decisions, a row for each member from `start` on.
    fn combine<'py>(
        &self,
        py: Python<'py>,
        decisions: PyReadonlyArray2<f64>,
        start: usize,
    ) -> Matrix<'py, f64> {
        let (n_rows, decisions) = (decisions.as_array().ncols(), decisions.as_slice()?);
        let mut out = Array2::zeros((n_rows, self.0.trees.width()));
        py.detach(|| {
            self.0.combine(
                start,
                decisions,
                n_rows,
                out.as_slice_mut().expect("a new array is contiguous"),
            )
        });
        Ok(out.into_pyarray(py))
    }

    fn members(&self) -> Vec<ForestModel> {
        Forest::each_of(&self.0.trees).map(ForestModel).collect()
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.0.trees.trees().len()
    }

    #[getter]
    fn n_responses(&self) -> usize {
        self.0.trees.width()
    }

    #[getter]
    fn columns(&self) -> Columns {
        columns(self.0.trees.levels().iter().map(|&it| it as usize))
    }

    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.weights.to_pyarray(py)
    }

    #[getter]
    fn errors<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.errors.to_pyarray(py)
    }

    #[getter]
    fn importances<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.trees.importances(|member, _| self.0.weights[member]).into_pyarray(py)
    }
}
