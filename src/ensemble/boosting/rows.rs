//! One shard's rows while a tree is grown on them.

use rand::RngExt;

use super::binned::Shard;
use super::cell::{Cell, Scale, Spread};
use super::gradients::{Gradients, Source};
use super::grower::TreeShard;
use super::histogram;
use super::layout::Layout;
use super::partition::{Partition, Route};
use crate::data::samples::Labels;
use crate::data::shard::{BlockSums, Gathered, Share};
use crate::error::Result;
use crate::math::quantile::Weighted;
use crate::runtime::random::Generator;
use crate::runtime::{Context, zeroed};

/// The rows of a shard that a round uses, and those it leaves out.
#[derive(Default)]
pub struct Bag {
    inside: Vec<u32>,
    outside: Vec<u32>,
}

impl Bag {
    /// Each block has its own stream, so the draw is the same however the rows are sharded.
    pub fn draw(share: Share, chance: f64, stream: impl Fn(usize) -> Generator) -> Self {
        let (mut inside, mut outside) = (vec![0; share.n_rows()], vec![0; share.n_rows()]);
        let mut n_inside = 0;
        for block in share.blocks() {
            let mut random = stream(block.global.start);
            for row in block.local {
                (inside[n_inside], outside[row - n_inside]) = (row as u32, row as u32);
                n_inside += usize::from(random.random::<f64>() < chance);
            }
        }
        inside.truncate(n_inside);
        outside.truncate(outside.len() - n_inside);
        Self { inside, outside }
    }
}

/// Memory for one shard that one tree hands to the next.
pub struct Workspace {
    cells: Vec<Cell>,
    /// Empty unless a feature is categorical.
    spreads: Vec<Spread>,
    histogram: Vec<Cell>,
    partition: Partition,
    gradients: Gradients,
}

impl Workspace {
    pub fn new(layout: &Layout, n_rows: usize) -> Self {
        Self {
            cells: zeroed(n_rows),
            spreads: zeroed(if layout.has_categories() { n_rows } else { 0 }),
            histogram: zeroed(layout.n_cells),
            partition: Partition::default(),
            gradients: Gradients::new(),
        }
    }
}

pub struct TreeRows<'a> {
    pub layout: &'a Layout,
    pub labels: &'a Labels<'a>,
    pub shard: &'a Shard,

    /// `None` if the round uses every row.
    pub bag: Option<&'a Bag>,
    pub source: Source<'a>,
    pub output: usize,
    pub scores: &'a mut [f64],
    pub work: &'a mut Workspace,
}

impl TreeRows<'_> {
    /// The totals from which the tree's [`Scale`] follows.
    pub fn measure(&mut self) -> BlockSums<3> {
        let mut sums = BlockSums::default();
        for block in self.shard.share.blocks() {
            let gradients = &mut self.work.gradients;
            gradients.load(
                self.source,
                self.labels,
                self.output,
                &block,
                self.scores,
                &self.shard.normalisers,
            );
            sums.push(&block, gradients.totals());
        }
        sums
    }

    /// Puts the round's rows in the root, and returns their total.
    pub fn plant(&mut self, scale: &Scale) -> Cell {
        let Workspace { cells, spreads, partition, gradients, .. } = self.work;
        let mut total = Cell::default();
        for block in self.shard.share.blocks() {
            gradients.load(
                self.source,
                self.labels,
                self.output,
                &block,
                self.scores,
                &self.shard.normalisers,
            );
            let spreads = spreads.get_mut(block.local.clone()).unwrap_or_default();
            total += gradients.quantise(
                scale,
                self.labels.weights.are_counts,
                &mut cells[block.local],
                spreads,
            );
        }
        let Some(bag) = self.bag else {
            partition.reset(cells.len(), 0..cells.len() as u32);
            return total;
        };
        partition.reset(cells.len(), bag.inside.iter().copied());
        bag.outside.iter().fold(total, |total, &row| total - cells[row as usize])
    }

    /// Each leaf's weight, in fixed point.
    pub fn leaf_weights(&self) -> Vec<u64> {
        let weight = |&row: &u32| self.labels.weights.fixed(self.shard.share.global(row as usize));
        self.work.partition.leaves().map(|rows| rows.iter().map(weight).sum()).collect()
    }

    pub fn leaf_rows(&self) -> Vec<Gathered<usize>> {
        let global = |&row: &u32| self.shard.share.global(row as usize);
        self.work
            .partition
            .leaves()
            .map(|rows| Gathered(rows.iter().map(global).collect()))
            .collect()
    }

    pub fn leaf_residuals(&self) -> Vec<Gathered<Weighted>> {
        let residual = |&row: &u32| {
            let global = self.shard.share.global(row as usize);
            (
                self.labels.targets[global] - self.scores[row as usize],
                self.labels.weights.fixed(global),
            )
        };
        self.work
            .partition
            .leaves()
            .map(|rows| Gathered(rows.iter().map(residual).collect()))
            .collect()
    }

    /// Adds the finished tree to the scores of all rows, those left out of the round too.
    pub fn add_tree(&mut self, routes: &[Route], values: &[f64]) {
        let partition = &mut self.work.partition;
        partition.add_values(values, self.scores);
        if let Some(bag) = self.bag {
            partition.reset(self.scores.len(), bag.outside.iter().copied());
            self.split(routes);
            self.work.partition.add_values(values, self.scores);
        }
    }
}

impl TreeShard for TreeRows<'_> {
    fn split(&mut self, routes: &[Route]) {
        routes.iter().for_each(|route| self.work.partition.split(self.layout, self.shard, route));
    }

    fn summarise(&mut self, context: &Context, leaf: usize) -> Result<(&[Cell], Spread)> {
        let Workspace { cells, spreads, histogram, partition, .. } = self.work;
        let rows = partition.leaf(leaf);
        histogram::build(context, self.layout, &self.shard.panels, cells, rows, histogram)?;
        let spread = match spreads.is_empty() {
            true => 0,
            false => rows.iter().map(|&row| spreads[row as usize]).sum(),
        };
        Ok((histogram, spread))
    }
}
