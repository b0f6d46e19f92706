//! The training or validation rows, in shards, with the model's raw prediction for each so far.

use ndarray::{Array2, ArrayView1};

use super::binned::Shard;
use super::layout::Layout;
use crate::data::samples::Labels;
use crate::data::shard::{BLOCK_ROWS, BlockSums, ask};
use crate::error::Result;
use crate::loss::Loss;
use crate::math::simd::{sum, vectorized};
use crate::runtime::{Context, zeroed};

/// Rows that are ready to be boosted on.
pub struct Binned<'a> {
    pub labels: Labels<'a>,
    pub shards: Vec<Shard>,
    /// The raw predictions of a model that is being continued.
    pub scores: Option<Array2<f64>>,
}

impl Binned<'_> {
    /// See [`Shard::add_panels`].
    pub fn add_panels(&mut self, context: &Context, layout: &Layout, is_lean: bool) -> Result<()> {
        let cost = self.labels.count() * layout.row_cost;
        context.map(&mut self.shards, cost, |it| it.add_panels(context, layout, is_lean)).map(drop)
    }
}

pub struct Scored<'a> {
    pub labels: &'a Labels<'a>,
    pub shards: Vec<Shard>,
    /// For each output, each shard's scores.
    pub scores: Vec<Vec<Vec<f64>>>,
}

impl<'a> Scored<'a> {
    /// Rows without scores start from the `baseline`.
    pub fn new(context: &Context, rows: &'a mut Binned, baseline: &[f64]) -> Result<Self> {
        let (mut shards, earlier) = (std::mem::take(&mut rows.shards), rows.scores.take());
        let (row, shape) = (ArrayView1::from(baseline), (rows.labels.count(), baseline.len()));
        let fresh = || row.broadcast(shape).expect("the widths match");
        let start = earlier.as_ref().map_or_else(fresh, |it| it.view());
        for shard in shards.iter_mut().filter(|_| baseline.len() > 1) {
            shard.normalisers = vec![0.0; shard.columns.n_rows];
        }
        let scores = context.map(start.columns(), start.len(), |start| {
            context.map(&shards, start.len(), |shard| {
                let mut scores: Vec<f64> = zeroed(shard.columns.n_rows);
                for block in shard.share.blocks() {
                    let pairs = scores[block.local].iter_mut().zip(block.global);
                    pairs.for_each(|(score, row)| *score = start[row]);
                }
                Ok(scores)
            })
        })?;
        Ok(Self { labels: &rows.labels, shards, scores })
    }

    /// What these rows add to the mean loss of those of all peers.
    pub fn mean_loss(&mut self, context: &Context, loss: Loss) -> Result<f64> {
        let (labels, scores) = (self.labels, &self.scores);
        if labels.count() == 0 {
            return Ok(0.0);
        }
        let cost = labels.count() * scores.len();
        let sums = ask(context, self.shards.iter_mut().enumerate(), cost, |(index, shard)| {
            let mut normalisers = shard.normalisers.chunks_mut(BLOCK_ROWS);
            let blocks =
                shard.share.blocks().map(|block| (block, normalisers.next().unwrap_or_default()));
            ask(context, blocks, cost, |(block, normalisers)| {
                let raw: Vec<_> = scores.iter().map(|it| &it[index][block.local.clone()]).collect();
                let losses = &mut [0.0; BLOCK_ROWS][..block.local.len()];
                loss.values(&labels.targets[block.global.clone()], &raw, normalisers, losses);
                if let Some(weights) = labels.weights.slice(block.global.clone()) {
                    losses.iter_mut().zip(weights).for_each(|(loss, weight)| *loss *= weight);
                }
                let mut sums = BlockSums::default();
                sums.push(&block, [vectorized!(_ => sum(losses))]);
                Ok(sums)
            })
        })?;
        Ok(sums.totals()[0] / labels.weights.total)
    }

    /// The scores in the rows' own order, a row for each.
    pub fn in_order(&self) -> Array2<f64> {
        let mut ordered = Array2::zeros((self.labels.count(), self.scores.len()));
        for (mut column, scores) in ordered.columns_mut().into_iter().zip(&self.scores) {
            for (shard, scores) in self.shards.iter().zip(scores) {
                for block in shard.share.blocks() {
                    block
                        .global
                        .zip(&scores[block.local])
                        .for_each(|(row, &score)| column[row] = score);
                }
            }
        }
        ordered
    }
}
