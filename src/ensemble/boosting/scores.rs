//! The training or validation rows, in shards, with the model's raw prediction for each so far.

use ndarray::{Array2, ArrayView2};

use super::binned::Columns;
use super::layout::Layout;
use crate::data::samples::Samples;
use crate::data::shard::{BLOCK_ROWS, BlockSums, Share, ask};
use crate::error::Result;
use crate::loss::Loss;
use crate::math::simd::{sum, vectorized};
use crate::runtime::{Context, zeroed};

pub struct Shard {
    pub share: Share,
    pub columns: Columns,
    /// Softmax's normaliser for each row, as of the last [`Scored::mean_loss`].
    pub normalisers: Vec<f64>,
}

pub struct Scored<'a> {
    pub samples: &'a Samples<'a>,
    pub shards: Vec<Shard>,
    /// For each output, each shard's scores.
    pub scores: Vec<Vec<Vec<f64>>>,
}

impl<'a> Scored<'a> {
    /// Bins the samples. `start` has a row of scores for each row of their table.
    pub fn new(
        context: &Context,
        layout: &Layout,
        samples: &'a Samples<'a>,
        n_shards: usize,
        start: ArrayView2<f64>,
    ) -> Result<Self> {
        let shares = Share::deal(samples.count(), n_shards);
        let cost = samples.count() * layout.row_cost;
        let shards = context.map(shares.iter().copied(), cost, |share| {
            let columns = Columns::new(context, layout, samples, share)?;
            let normalisers = vec![0.0; if start.ncols() > 1 { columns.n_rows } else { 0 }];
            Ok(Shard { share, columns, normalisers })
        })?;
        let scores = context.map(start.columns(), start.len(), |start| {
            context.map(&shares, start.len(), |share| {
                let mut scores: Vec<f64> = zeroed(share.n_rows());
                for block in share.blocks() {
                    let rows = block.global.map(|position| samples.rows.get(position));
                    scores[block.local]
                        .iter_mut()
                        .zip(rows)
                        .for_each(|(score, row)| *score = start[row]);
                }
                Ok(scores)
            })
        })?;
        Ok(Self { samples, shards, scores })
    }

    pub fn mean_loss(&mut self, context: &Context, loss: Loss) -> Result<f64> {
        let (samples, scores) = (self.samples, &self.scores);
        let cost = samples.count() * scores.len();
        let sums = ask(context, self.shards.iter_mut().enumerate(), cost, |(index, shard)| {
            let mut normalisers = shard.normalisers.chunks_mut(BLOCK_ROWS);
            let blocks =
                shard.share.blocks().map(|block| (block, normalisers.next().unwrap_or_default()));
            ask(context, blocks, cost, |(block, normalisers)| {
                let raw: Vec<_> = scores.iter().map(|it| &it[index][block.local.clone()]).collect();
                let losses = &mut [0.0; BLOCK_ROWS][..block.local.len()];
                loss.values(&samples.targets[block.global.clone()], &raw, normalisers, losses);
                if let Some(weights) = samples.weights.slice(block.global.clone()) {
                    losses.iter_mut().zip(weights).for_each(|(loss, weight)| *loss *= weight);
                }
                let mut sums = BlockSums::default();
                sums.push(&block, [vectorized!(_ => sum(losses))]);
                Ok(sums)
            })
        })?;
        Ok(sums.totals()[0] / samples.weights.total)
    }

    /// The scores in the samples' own order, a row for each.
    pub fn in_order(&self) -> Array2<f64> {
        let mut ordered = Array2::zeros((self.samples.count(), self.scores.len()));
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
