//! Decision trees and random forests.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyArray3, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::call::{Classes, Floats, Matrix, classify, predict, run};
use super::saving::{Bytes, Columns, columns, to_bytes};
use super::table::{SamplesArgument, TableArgument};
use crate::ensemble::bootstrap::Bootstrap;
use crate::ensemble::forest::{Forest, Params};
use crate::ensemble::out_of_bag::out_of_bag;
use crate::storage::from_bytes;
use crate::tree::cart::{self, Criterion, Ranked, prune};
use crate::tree::{Node, Test};

/// `ironfit._tree.settings.TreeSettings`, which Python has validated.
#[derive(FromPyObject)]
pub struct TreeSettings {
    criterion: String,
    pub width: usize,
    max_depth: Option<usize>,
    max_leaf_nodes: Option<usize>,
    min_samples_split: usize,
    min_samples_leaf: usize,
    min_weight_fraction_leaf: f64,
    min_impurity_decrease: f64,
    max_features: usize,
    ccp_alpha: f64,
}

impl TreeSettings {
    pub fn params(&self, shuffles: bool) -> PyResult<cart::Params> {
        let criterion = match self.criterion.as_str() {
            "gini" => Criterion::Gini,
            "entropy" | "log_loss" => Criterion::Entropy,
            "gain_ratio" => Criterion::GainRatio,
            "squared_error" | "friedman_mse" => Criterion::SquaredError,
            "absolute_error" => Criterion::AbsoluteError,
            other => return Err(PyValueError::new_err(format!("unknown criterion {other:?}"))),
        };
        Ok(cart::Params {
            criterion,
            max_depth: self.max_depth.unwrap_or(usize::MAX),
            max_leaves: self.max_leaf_nodes.unwrap_or(usize::MAX),
            min_samples_split: self.min_samples_split,
            min_samples_leaf: self.min_samples_leaf,
            min_split_weight: 0.0,
            min_weight_fraction: self.min_weight_fraction_leaf,
            min_decrease: self.min_impurity_decrease,
            max_features: self.max_features,
            shuffles,
            ccp_alpha: self.ccp_alpha,
        })
    }
}

/// `ironfit._tree.settings.ForestSettings`.
#[derive(FromPyObject)]
pub struct ForestSettings {
    tree: TreeSettings,
    seed: u64,
    n_estimators: usize,
    shuffles: bool,
    draws: Option<usize>,
    balances: bool,
    oob_predictions: bool,
    oob_importances: bool,
}

type OutOfBagArrays<'py> = (Bound<'py, PyArray2<f64>>, Floats<'py>);

#[pyfunction]
pub fn fit_forest<'py>(
    py: Python<'py>,
    settings: ForestSettings,
    training: SamplesArgument,
    levels: Vec<u32>,
    earlier: Option<&Bound<ForestModel>>,
    n_jobs: Option<i64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(ForestModel, Option<OutOfBagArrays<'py>>)> {
    let params = Params {
        tree: settings.tree.params(settings.shuffles)?,
        n_trees: settings.n_estimators,
        bootstrap: settings.draws.map(|draws| Bootstrap { draws, balances: settings.balances }),
        seed: settings.seed,
    };
    let table = training.0.view()?;
    let (samples, earlier) = (training.view(&table)?, earlier.map(|model| &model.get().0));
    let fitted = run(py, n_jobs, progress.as_ref(), |context| {
        let data = Ranked::new(context, &samples, &levels, settings.tree.width)?
            .for_trees(context, params.n_trees)?;
        let forest = Forest::train(context, &params, &data, &levels, earlier)?;
        let shuffle_seed = settings.oob_importances.then_some(settings.seed);
        let is_wanted = settings.oob_predictions || settings.oob_importances;
        let held_out =
            is_wanted.then(|| out_of_bag(context, &forest, &data, shuffle_seed)).transpose()?;
        Ok((forest, held_out))
    });
    let (forest, held_out) = fitted.map_err(|error| training.0.explain(error))?;
    Ok((
        ForestModel(forest),
        held_out.map(|it| (it.predictions.into_pyarray(py), it.importances.into_pyarray(py))),
    ))
}

#[pyclass(frozen, module = "ironfit._core")]
pub struct ForestModel(pub Forest);

/// A feature, a threshold, whether missing values go left, the levels that go left if the feature
/// is categorical, and the children: a split's index, or the bitwise complement of a leaf's.
type SplitFields = (u32, f64, bool, Vec<u32>, [i64; 2]);

#[pymethods]
impl ForestModel {
    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> PyResult<Self> {
        Ok(Self(py.detach(|| from_bytes(data))?))
    }

    /// One forest of the trees of several.
    #[staticmethod]
    fn joined(forests: Vec<PyRef<Self>>) -> PyResult<Self> {
        Ok(Self(Forest::joined(&forests.iter().map(|it| &it.0).collect::<Vec<_>>())?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bytes<'py> {
        to_bytes(py, &self.0)
    }

    fn responses<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, f64> {
        predict(py, &table, n_jobs, |context, table| self.0.means(context, table))
    }

    fn classes<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Classes<'py> {
        classify(py, &table, n_jobs, |context, table| self.0.classes(context, table))
    }

    fn leaves<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> Matrix<'py, i64> {
        predict(py, &table, n_jobs, |context, table| self.0.trees.leaves(context, table))
    }

    fn explain<'py>(
        &self,
        py: Python<'py>,
        table: TableArgument,
        n_jobs: Option<i64>,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        predict(py, &table, n_jobs, |context, table| self.0.explain(context, table))
    }

    fn members(&self) -> Vec<Self> {
        Forest::each_of(&self.0.trees).map(Self).collect()
    }

    /// The first tree's splits, and its leaves' values and covers.
    fn structure<'py>(
        &self,
        py: Python<'py>,
    ) -> (Vec<SplitFields>, Bound<'py, PyArray2<f64>>, Floats<'py>) {
        let (tree, width) = (&self.0.trees.trees()[0], self.0.trees.width());
        let splits = tree.splits.iter().map(|split| {
            let children = split.children.map(|child| match child {
                Node::Split(index) => i64::from(index),
                Node::Leaf(index) => !i64::from(index),
            });
            match &split.test {
                Test::AtMost { threshold, missing_left } => {
                    (split.feature, *threshold, *missing_left, Vec::new(), children)
                }
                Test::Among(levels) => (split.feature, f64::NAN, false, levels.to_vec(), children),
            }
        });
        let mut values = Array2::zeros((tree.n_leaves(), width));
        for leaf in 0..tree.n_leaves() {
            tree.for_each_value(leaf, width, |output, value| values[[leaf, output]] = value);
        }
        (splits.collect(), values.into_pyarray(py), tree.covers.to_pyarray(py))
    }

    /// The first tree's weakest links: the α of each, and the impurity that removing it adds.
    fn pruning_path(&self, py: Python) -> Vec<(f64, f64)> {
        py.detach(|| prune::path(&self.0.trees.trees()[0].splits))
    }

    /// The first tree's depth and number of leaves.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        let tree = &self.0.trees.trees()[0];
        (tree.depth(), tree.n_leaves())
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
    fn importances<'py>(&self, py: Python<'py>) -> Floats<'py> {
        self.0.trees.importances(|_, _| 1.0).into_pyarray(py)
    }
}
