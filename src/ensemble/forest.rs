//! Exact trees whose predictions are averaged. A lone decision tree is a forest of one.

use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array2, Array3};

use serde::{Deserialize, Serialize};

use super::bootstrap::{Bootstrap, Draw, Sampler, fingerprint};
use crate::data::table::Table;
use crate::error::{Result, ensure};
use crate::math::outputs::{first_largest, interleave};
use crate::runtime::random::stream;
use crate::runtime::{Context, reserve_memory};
use crate::storage::Stored;
use crate::tree::cart::{self, Ranked};
use crate::tree::{Tree, TreeSet};

/// The rows have stream zero.
const FEATURE_STREAM: u64 = 1;

#[derive(Clone, Debug)]
pub struct Params {
    pub tree: cart::Params,
    /// Counting those of a forest that is being continued.
    pub n_trees: usize,
    /// `None` gives every tree all the rows, with their weights.
    pub bootstrap: Option<Bootstrap>,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forest {
    pub trees: TreeSet,
    /// One for each tree, or none if the trees were not grown by [`Self::train`].
    pub draws: Vec<Draw>,
}

impl Forest {
    pub fn train(
        context: &Context,
        params: &Params,
        data: &Ranked,
        levels: &[u32],
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let n_rows = data.samples.count();
        ensure!(
            earlier.is_none_or(|forest| forest.trees.width() == data.width),
            Invalid,
            "warm_start cannot continue a forest that has another number of outputs."
        );
        // Regression trees grow until they run out of rows or room. Others may stop at any size.
        let tree = &params.tree;
        let is_full =
            !tree.criterion.classifies() && tree.min_decrease == 0.0 && tree.ccp_alpha == 0.0;
        let rows = params.bootstrap.map_or(n_rows, |it| it.draws.min(n_rows))
            / 2
            / tree.min_samples_leaf.max(tree.min_samples_split / 2);
        let leaves =
            if is_full { rows.min(tree.max_leaves).min(1 << tree.max_depth.min(40)) } else { 0 };
        let bytes =
            params.n_trees as f64 * (150.0 + leaves as f64 * (56.0 + 8.0 * data.width as f64));
        reserve_memory(bytes, || format!("A forest of {} trees on {n_rows} rows", params.n_trees))?;

        let mut trees = earlier.map_or(Vec::new(), |forest| forest.trees.trees().to_vec());
        let mut draws = earlier.map_or(Vec::new(), |forest| forest.draws.clone());
        let draw = Draw {
            seed: params.seed,
            bootstrap: params.bootstrap,
            samples: fingerprint(data.samples),
        };
        let sampler = Sampler::new(n_rows, data.samples.weights.slice(0..n_rows))?;
        let done = AtomicUsize::new(trees.len());
        let cost = params.n_trees.saturating_mul(100 * n_rows);
        trees.extend(context.map(trees.len()..params.n_trees, cost, |index| {
            let weights = draw.weights(index, data, &sampler);
            let grown = cart::grow(
                context,
                data,
                tree,
                weights,
                stream(params.seed, &[FEATURE_STREAM, index as u64]),
            )?;
            context.report(done.fetch_add(1, Ordering::Relaxed) + 1, params.n_trees)?;
            Ok(grown)
        })?);
        context.report(params.n_trees, params.n_trees)?;
        draws.resize(trees.len(), draw);
        Ok(Self { trees: TreeSet::new(levels.to_vec(), data.width, trees), draws })
    }

    /// One forest of the trees of several, which must have the same columns and outputs.
    pub fn joined(forests: &[&Self]) -> Result<Self> {
        ensure!(!forests.is_empty(), Invalid, "There are no trees to join.");
        let trees = forests.iter().flat_map(|it| it.trees.trees()).cloned().collect();
        let draws = forests.iter().flat_map(|it| it.draws.clone()).collect();
        let first = &forests[0].trees;
        let forest =
            Self { trees: TreeSet::new(first.levels().to_vec(), first.width(), trees), draws };
        forest.validate().map(|()| forest)
    }

    /// Each of the trees as a model of its own.
    pub fn each_of(set: &TreeSet) -> impl Iterator<Item = Self> {
        let alone =
            |tree: &Tree| TreeSet::new(set.levels().to_vec(), set.width(), vec![tree.clone()]);
        set.trees().iter().map(move |tree| Self { trees: alone(tree), draws: Vec::new() })
    }

    /// The mean of the trees' values: a column for each class or output.
    pub fn means(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.trees.width(), interleave)
    }

    /// One column, with the index of the first of each row's most probable classes.
    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.predict(context, table, 1, first_largest)
    }

    fn predict<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&mut [f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (n_trees, start) = (self.trees.trees().len(), vec![0.0; self.trees.width()]);
        self.trees.add_up(context, table, (0..n_trees, &start), width, |sums, n_rows, out| {
            sums.iter_mut().for_each(|sum| *sum /= n_trees as f64);
            finish(sums, n_rows, out);
        })
    }

    /// See [`TreeSet::explain`].
    pub fn explain(&self, context: &Context, table: &Table) -> Result<Array3<f64>> {
        let sums = self.trees.explain(context, table, &vec![0.0; self.trees.width()])?;
        Ok(sums / self.trees.trees().len() as f64)
    }
}

impl Stored for Forest {
    fn validate(&self) -> Result<()> {
        let n_trees = self.trees.trees().len();
        ensure!(
            n_trees > 0
                && [0, n_trees].contains(&self.draws.len())
                && self.draws.iter().all(|it| it.is_valid(!self.trees.trees()[0].votes.is_empty())),
            Damaged,
            "its trees do not match its draws"
        );
        self.trees.validate()
    }
}
