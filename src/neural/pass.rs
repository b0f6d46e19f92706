//! Rows on their way forward through a network, and their errors on the way back.

use std::ops::Range;

use rand::Rng;

use super::inputs::Inputs;
use super::layers::{Layer, Network};
use super::softmax::judge_row;
use crate::data::compressed::Compressed;
use crate::error::Result;
use crate::loss::Loss;
use crate::math::elementary::ln;
use crate::math::outputs::best_classes;
use crate::math::simd::vectorized;
use crate::math::single::{BAND, LINE, SingleProduct, Singles};
use crate::optim::momentum::flushed;
use crate::runtime::{Context, random};

/// How many rows one task takes. It is fixed, so that threads do not change any sum.
pub const STRETCH: usize = 6 * BAND;

/// What a network should give.
pub enum Targets {
    /// A class, or each standardised output, for each row.
    Given(Loss, Vec<f64>),
    /// Its own dense inputs.
    Inputs,
}

pub struct Lesson {
    pub inputs: Inputs,
    pub targets: Targets,
    /// For each row, with a mean of one.
    pub weights: Vec<f64>,
}

/// The share of hidden units to drop, and the seed and the step that choose them.
#[derive(Clone, Copy, Default)]
pub struct Dropout(pub f32, pub u64, pub u64);

/// A row for each of a batch's rows, in every layer.
pub struct Batch {
    /// What each layer takes, and then the outputs. A sparse input is not copied here.
    pub values: Vec<Singles>,
    /// The loss's derivatives by what each layer gives, before its activation.
    errors: Vec<Singles>,
    /// Each layer's weights by output.
    transposed: Vec<Singles>,
    /// A sparse batch's entries by column.
    holders: Option<Compressed<(u32, f32)>>,
    n_rows: usize,
}

/// How far apart a layer's rows of inputs lie. An odd number of lines spreads them over the cache.
pub fn stride(size: usize) -> usize {
    ((size + 1).div_ceil(LINE) | 1) * LINE
}

#[inline(always)]
fn add_row(out: &mut [f32], factor: f32, row: &[f32]) {
    out.iter_mut().zip(row).for_each(|(out, it)| *out += factor * it);
}

fn drop_units(units: &mut [f32], Dropout(share, seed, step): Dropout, path: [u64; 2]) {
    let (mut random, bar) =
        (random::stream(seed, &[2, step, path[0], path[1]]), (share * 65_536.0) as u64);
    for units in units.chunks_mut(4) {
        let bits = random.next_u64();
        for (at, unit) in units.iter_mut().enumerate() {
            *unit *= f32::from(bits >> (16 * at) & 0xFFFF >= bar) / (1.0 - share);
        }
    }
}

impl Network {
    /// Nanoseconds to take a row forward.
    pub fn row_cost(&self, inputs: &Inputs) -> usize {
        let dense = |layer: &Layer| 5 + layer.span().len() / 50;
        let first = match inputs {
            Inputs::Dense(..) | Inputs::InPlace => dense(&self.layers[0]),
            Inputs::Sparse(starts, entries) => {
                entries.len() / (starts.len() - 1) * self.layers[0].width / 4
            }
        };
        first + self.layers[1..].iter().map(dense).sum::<usize>()
    }

    /// Fills `values`, which has just these rows in each layer.
    pub fn forward(
        &self,
        (inputs, rows): (&Inputs, &[u32]),
        values: &mut [&mut [f32]],
        dropout: Dropout,
    ) {
        for (at, layer) in self.layers.iter().enumerate() {
            let ([.., given], [out, ..]) = values.split_at_mut(at + 1) else {
                unreachable!("each layer has both")
            };
            let (right, from, to) =
                (&self.parameters[layer.span()], stride(layer.inputs), stride(layer.outputs));
            match inputs {
                Inputs::Sparse(starts, entries) if at == 0 => {
                    vectorized!(_ => for (out, &row) in out.chunks_exact_mut(to).zip(rows) {
                        out.fill(0.0);
                        for &(column, value) in &entries[starts[row as usize]..starts[row as usize + 1]] {
                            add_row(out, value, &right[column as usize * layer.width..][..layer.width]);
                        }
                    })
                }
                _ => {
                    if let (0, Inputs::Dense(length, all)) = (at, inputs) {
                        given.chunks_exact_mut(from).zip(rows).for_each(|(out, &row)| {
                            out[..*length].copy_from_slice(&all[row as usize * length..][..*length])
                        });
                    }
                    SingleProduct { left: given, left_steps: (from, 1), right, width: layer.width }
                        .write(out, to);
                }
            }
            if at + 1 < self.layers.len() {
                vectorized!(_ => self.activation.apply(out));
                for (units, &row) in out.chunks_exact_mut(to).zip(rows) {
                    if dropout.0 > 0.0 {
                        drop_units(&mut units[..layer.outputs], dropout, [at as u64, row.into()]);
                    }
                    units[layer.outputs] = 1.0;
                }
            }
        }
    }

    /// The outputs in f64, one after another.
    pub fn separate(&self, outputs: &[f32]) -> Vec<f64> {
        let count = self.last().outputs;
        let n_rows = outputs.len() / stride(count);
        if n_rows == 1 {
            return outputs[..count].iter().map(|&it| it.into()).collect();
        }
        let mut raw = vec![0.0; n_rows * count];
        for (k, raw) in raw.chunks_exact_mut(n_rows).enumerate() {
            raw.iter_mut()
                .zip(outputs.chunks_exact(stride(count)))
                .for_each(|(out, row)| *out = row[k].into());
        }
        raw
    }

    /// Returns the rows' weighted loss and the weight of those whose class is right. Writes the
    /// loss's derivatives, times `share`.
    fn judge(
        &self,
        (lesson, rows): (&Lesson, &[u32]),
        outputs: &[f32],
        errors: &mut [f32],
        share: f64,
    ) -> [f64; 2] {
        if let Targets::Given(Loss::Softmax { classes }, targets) = &lesson.targets
            && share > 0.0
        {
            let ([mut totals, mut rests, mut weights], width) =
                ([[0.0; STRETCH]; 3], self.last().width);
            let lines = outputs.chunks_exact(stride(*classes)).zip(errors.chunks_exact_mut(width));
            return vectorized!(simd => {
                for (at, ((outputs, errors), &row)) in lines.zip(rows).enumerate() {
                    weights[at] = lesson.weights[row as usize];
                    let truth = (targets[row as usize] as usize, weights[at] * share);
                    (totals[at], rests[at]) = judge_row(simd, (outputs, *classes), truth, errors);
                }
                let losses: [f64; STRETCH] = std::array::from_fn(#[inline(always)] |at| weights[at] * (ln(totals[at]) + rests[at]));
                [losses.iter().sum(), 0.0]
            });
        }
        let (last, n_rows, raw) = (self.last(), rows.len(), self.separate(outputs));
        let loss = if let Targets::Given(loss, _) = lesson.targets { loss } else { Loss::Squared };
        let [mut targets, mut weights, mut normalisers, mut losses, mut slopes, mut bends] =
            [[0.0; STRETCH]; 6];
        weights.iter_mut().zip(rows).for_each(|(out, &row)| *out = lesson.weights[row as usize]);
        let (mut total, mut hits, n_targets) = (0.0, 0.0, last.outputs / loss.outputs());
        for (target, raw) in raw.chunks_exact(n_rows * loss.outputs()).enumerate() {
            for (out, row) in targets.iter_mut().zip(rows.iter().map(|&it| it as usize)) {
                *out = match (&lesson.targets, &lesson.inputs) {
                    (Targets::Given(_, all), _) => all[row * n_targets + target],
                    (_, Inputs::Dense(length, all)) => all[row * length + target].into(),
                    _ => unreachable!("sparse rows are not reconstructed"),
                };
            }
            let each: Vec<&[f64]> = raw.chunks_exact(n_rows).collect();
            loss.values(
                &targets[..n_rows],
                &each,
                &mut normalisers[..n_rows],
                &mut losses[..n_rows],
            );
            total += losses.iter().zip(weights).map(|(it, weight)| it * weight).sum::<f64>();
            if share == 0.0 && loss != Loss::Squared {
                let mut best = vec![0; n_rows];
                best_classes(&mut raw.to_vec(), n_rows, &mut best);
                hits += (0..n_rows)
                    .filter(|&at| f64::from(best[at]) == targets[at])
                    .map(|at| weights[at])
                    .sum::<f64>();
            }
            for (k, raw) in each.into_iter().enumerate().filter(|_| share > 0.0) {
                loss.derivatives(k, &targets, raw, &normalisers, &mut slopes, &mut bends);
                for ((row, slope), weight) in
                    errors.chunks_exact_mut(last.width).zip(slopes).zip(weights)
                {
                    row[target + k] = flushed((slope * weight * share) as f32);
                }
            }
        }
        [total, hits]
    }
}

impl Batch {
    pub fn new(network: &Network, inputs: &Inputs, n_rows: usize) -> Self {
        let first = if matches!(inputs, Inputs::Sparse(..)) { 0 } else { network.layers[0].inputs };
        let sizes = [first].into_iter().chain(network.layers.iter().map(|it| it.outputs));
        let values = sizes.map(|it| Singles::zeros(n_rows * stride(it))).collect();
        Self { values, errors: Vec::new(), transposed: Vec::new(), holders: None, n_rows }
    }

    /// Each stretch's part of every buffer.
    pub fn stretches(buffers: &mut [Singles], room: usize, n_rows: usize) -> Vec<Vec<&mut [f32]>> {
        let mut parts: Vec<Vec<&mut [f32]>> =
            (0..n_rows.div_ceil(STRETCH)).map(|_| Vec::with_capacity(buffers.len())).collect();
        for buffer in buffers {
            let step = buffer.len() / room;
            parts
                .iter_mut()
                .zip(buffer[..n_rows * step].chunks_mut(STRETCH * step))
                .for_each(|(part, it)| part.push(it));
        }
        parts
    }

    /// Takes rows forward, and unless `share` is zero, their errors times that back. Returns their
    /// weighted loss, and if `share` is zero, the weight of those whose class is right.
    pub fn run(
        &mut self,
        context: &Context,
        network: &Network,
        (lesson, rows): (&Lesson, &[u32]),
        (share, dropout): (f64, Dropout),
    ) -> Result<[f64; 2]> {
        let (layers, room) = (&network.layers, self.n_rows);
        if self.errors.is_empty() {
            self.errors = layers.iter().map(|it| Singles::zeros(room * it.width)).collect();
            self.transposed =
                layers.windows(2).map(|it| Singles::zeros(it[0].width * it[1].outputs)).collect();
        }
        if share > 0.0 {
            self.prepare_way_back(network, (&lesson.inputs, rows));
        }
        let (transposed, kept) = (&self.transposed, 1.0 - dropout.0);
        let parts = Self::stretches(&mut self.values, room, rows.len())
            .into_iter()
            .zip(Self::stretches(&mut self.errors, room, rows.len()));
        let cost =
            rows.len() * (network.row_cost(&lesson.inputs) * 3 / 2 + 4 * network.last().outputs);
        let sums = context.map(
            parts.zip(rows.chunks(STRETCH)),
            cost,
            |((mut values, mut errors), rows)| {
                network.forward((&lesson.inputs, rows), &mut values, dropout);
                let sums = network.judge(
                    (lesson, rows),
                    values[layers.len()],
                    errors[layers.len() - 1],
                    share,
                );
                for at in (1..layers.len()).rev().filter(|_| share > 0.0) {
                    let ([.., out], [later, ..]) = errors.split_at_mut(at) else {
                        unreachable!("each layer has errors")
                    };
                    let width = layers[at - 1].width;
                    SingleProduct {
                        left: later,
                        left_steps: (layers[at].width, 1),
                        right: &transposed[at - 1],
                        width,
                    }
                    .write(out, width);
                    network.activation.pass_back(
                        out,
                        (values[at], stride(layers[at].inputs)),
                        width,
                        kept,
                    );
                }
                Ok(sums)
            },
        )?;
        Ok([0, 1].map(|at| sums.iter().map(|it| it[at]).sum()))
    }

    fn prepare_way_back(&mut self, network: &Network, (inputs, rows): (&Inputs, &[u32])) {
        for (pair, out) in network.layers.windows(2).zip(&mut self.transposed) {
            let (weights, width) = (&network.parameters[pair[1].weights()], pair[1].width);
            for (block, weights) in weights.chunks(LINE * width).enumerate() {
                for (k, out) in out.chunks_exact_mut(pair[0].width).enumerate() {
                    out[block * LINE..]
                        .iter_mut()
                        .zip(weights.chunks_exact(width))
                        .for_each(|(out, row)| *out = row[k]);
                }
            }
        }
        if let Inputs::Sparse(starts, entries) = inputs {
            let own = |row: u32| entries[starts[row as usize]..starts[row as usize + 1]].iter();
            let pairs = rows.iter().zip(0..).flat_map(|(&row, at)| {
                own(row).map(move |&(column, value)| (column as usize, (at, value)))
            });
            self.holders = Some(Compressed::from_pairs(network.layers[0].inputs + 1, pairs));
        }
    }

    /// After [`Self::run`] on `n_rows` rows, the gradient of some of a layer's rows of parameters.
    pub fn gradient(
        &self,
        (at, layer): (usize, &Layer),
        part: Range<usize>,
        n_rows: usize,
        out: &mut [f32],
    ) {
        let (errors, width) = (&self.errors[at][..n_rows * layer.width], layer.width);
        match &self.holders {
            Some(holders) if at == 0 => {
                vectorized!(_ => for (out, column) in out.chunks_exact_mut(width).zip(part) {
                    out.fill(0.0);
                    holders.group(column).iter().for_each(|&(row, value)| add_row(out, value, &errors[row as usize * width..]));
                })
            }
            _ => SingleProduct {
                left: &self.values[at][part.start..],
                left_steps: (1, stride(layer.inputs)),
                right: errors,
                width,
            }
            .write(out, width),
        }
    }
}

/// The mean loss over all of a lesson's rows, and the share whose class is right.
pub fn assess(context: &Context, network: &Network, lesson: &Lesson) -> Result<[f64; 2]> {
    let rows: Vec<u32> = (0..lesson.weights.len() as u32).collect();
    let (mut batch, mut sums) =
        (Batch::new(network, &lesson.inputs, rows.len().min(16 * STRETCH)), [0.0; 2]);
    for rows in rows.chunks(16 * STRETCH) {
        let own = batch.run(context, network, (lesson, rows), (0.0, Dropout::default()))?;
        sums = [sums[0] + own[0], sums[1] + own[1]];
    }
    Ok(sums.map(|it| it / rows.len() as f64))
}
