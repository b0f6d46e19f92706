//! Boosting on rows that pass by once, and of which only the bins and targets are kept.

use std::borrow::Cow;

use super::binned::Binner;
use super::custom::CustomLoss;
use super::layout::Layout;
use super::model::Model;
use super::params::Params;
use super::round::Sharing;
use super::scores::Binned;
use super::train::{Prepared, reserve};
use crate::data::peers::Peers;
use crate::data::samples::{Labels, Samples, Weighing, Weights};
use crate::data::stream::{Sketches, Stream};
use crate::data::table::MAX_ROWS;
use crate::error::{Result, ensure};
use crate::runtime::Context;

pub struct Feed<'a> {
    pub stream: &'a dyn Stream,
    /// How many rows it gives for training, at least one, and how many it holds out.
    pub counts: [usize; 2],
    /// Of the rows of all peers.
    pub sketches: &'a Sketches,
    pub levels: &'a [u32],
    pub custom_loss: Option<&'a dyn CustomLoss>,
    pub peers: Peers<'a>,
    /// Whether to keep the bins by row alone. That halves their memory, and slows the splits.
    pub is_lean: bool,
}

struct Collector<'a> {
    binner: Binner<'a>,
    targets: Vec<f64>,
    /// Up to the last batch that had any.
    weights: Vec<f64>,
}

impl Collector<'_> {
    fn add(&mut self, context: &Context, samples: &Samples) -> Result<()> {
        self.binner.add(context, samples)?;
        if let Some(weights) = samples.weights.slice(0..samples.count()) {
            self.weights.resize(self.targets.len(), 1.0);
            self.weights.extend_from_slice(weights);
        }
        self.targets.extend_from_slice(samples.targets);
        Ok(())
    }
}

/// These weights, on the scale of those of all peers.
fn weigh(peers: Peers, mut values: Vec<f64>, n_rows: usize) -> Result<Weights<'static>> {
    values.resize(if values.is_empty() { 0 } else { n_rows }, 1.0);
    let all = Weighing::of((!values.is_empty()).then_some(&values), n_rows).among(peers)?;
    ensure!(all.n_rows <= MAX_ROWS, Invalid, "X has {} rows; the limit is {MAX_ROWS}.", all.n_rows);
    values.resize(if all.are_ones() { 0 } else { n_rows }, 1.0);
    Ok(Weights::scaled((!all.are_ones()).then_some(Cow::Owned(values)), all))
}

pub fn train_streamed(context: &Context, params: &Params, feed: &Feed) -> Result<Model> {
    let Feed { counts, levels, custom_loss, peers, .. } = *feed;
    let mut layout = Layout::sketched(&feed.sketches.columns, levels, params);
    let n_rows = counts[0] + counts[1];
    let bytes = n_rows as f64 * (8 + layout.row_cost * if feed.is_lean { 1 } else { 2 }) as f64;
    reserve(context, params, (n_rows, bytes), custom_loss.is_some())?;
    // Peers must grow their trees in step, so one after another.
    let outputs = if peers.is_alone() { params.loss.outputs() } else { 1 };
    let sharing = Sharing::choose(context.threads(), counts[0], outputs, &layout);
    sharing.arrange(context, &mut layout);
    let mut collectors = counts.map(|count| Collector {
        binner: Binner::new(&layout, count, sharing.shards()),
        targets: Vec::with_capacity(count),
        weights: Vec::new(),
    });
    feed.stream.visit(&mut |samples, is_held| {
        samples.table.check(context, levels.len())?;
        collectors[usize::from(is_held)].add(context, samples)
    })?;
    let [training, held] = collectors;
    let (weights, held_weights) =
        (weigh(peers, training.weights, counts[0])?, weigh(peers, held.weights, counts[1])?);
    let binned = |targets, weights, binner: Binner| -> Result<_> {
        Ok(Binned {
            labels: Labels { targets, weights },
            shards: binner.finish(context)?,
            scores: None,
        })
    };
    let validation = match held_weights.n_rows {
        0 => None,
        _ => Some(binned(&held.targets, held_weights, held.binner)?),
    };
    let mut training = binned(&training.targets, weights, training.binner)?;
    training.add_panels(context, &layout, feed.is_lean)?;
    Prepared { layout: &layout, sharing, levels, custom_loss, earlier: None, peers }
        .boost(context, params, training, validation)
}
