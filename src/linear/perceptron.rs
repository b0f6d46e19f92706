//! The perceptron learning algorithm on standardised columns, with Gallant's pocket.
//!
//! With more than two classes, a mistake moves the right class up and its best rival down, so it
//! ends without mistakes wherever some linear rule does.

use std::sync::Mutex;

use ndarray::ArrayView2;
use rand::seq::SliceRandom;

use super::classify::reserve;
use super::geometry::{Geometry, Weights};
use super::standards::Standards;
use crate::data::copy::copy_all;
use crate::data::design::{Design, LONG_ROW, Pass, Shard, in_lanes, is_by_column, lanes};
use crate::data::samples::Samples;
use crate::data::stream::Stream;
use crate::data::table::{Rows, Table, Values};
use crate::error::Result;
use crate::math::outputs::best_class;
use crate::math::vector::{add_scaled, reciprocal};
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::{Context, random};

pub struct Params {
    pub n_classes: usize,
    pub rate: f64,
    /// None keeps the rows in order.
    pub seed: Option<u64>,
    pub has_pocket: bool,
    /// How many epochs may fail to improve the pocket by the tolerance, a share of the rows.
    pub patience: Option<usize>,
    pub limits: Limits,
}

/// The share of the weight that each candidate gets wrong. One output's coefficients follow another's.
/// Counting stops past the `bar`, so a share above it says no more than that.
fn error_rates(
    context: &Context,
    design: &Design,
    candidates: &[Vec<f64>],
    bar: f64,
) -> Result<Vec<f64>> {
    // What all threads have found so far. Its rounding varies, and so decides nothing near the bar.
    let running: Vec<_> = candidates.iter().map(|_| Mutex::new(0.0)).collect();
    let (width, outputs) = (design.width(), candidates[0].len() / design.width());
    let lanes = lanes(outputs);
    let packed: Vec<_> = candidates.iter().map(|it| in_lanes(it, width, width)).collect();
    let pass = Pass { answer_size: 0, ..design.linear_pass(lanes) };
    design.sweep(
        context,
        pass,
        || vec![0.0; candidates.len()],
        |errors, raw, block, shard| {
            for ((errors, packed), running) in errors.iter_mut().zip(&packed).zip(&running) {
                let so_far = || running.lock().expect("no holder panics");
                if *so_far() > bar * (1.0 + 1e-6) {
                    continue;
                }
                shard.multiply(packed, outputs, raw);
                let is_wrong = |(raw, row): (&[f64], usize)| {
                    f64::from(best_class(&raw[..outputs]) as f64 != design.targets[row])
                        * design.weights.get(row)
                };
                let found = raw.chunks_exact(lanes).zip(block.clone()).map(is_wrong).sum::<f64>()
                    / design.weights.total;
                *errors += found;
                *so_far() += found;
            }
        },
    )
}

/// The most values that are copied to lie by row.
const MOST_COPIED: usize = 1 << 24;

/// Many rows are shuffled in short runs, which memory delivers faster than single ones.
fn shuffled(n_rows: usize, random: &mut random::Generator) -> Vec<u32> {
    let run = (n_rows / 2_000).clamp(1, 32);
    let mut starts: Vec<u32> = (0..n_rows as u32).step_by(run).collect();
    starts.shuffle(random);
    starts.into_iter().flat_map(|start| start..(n_rows as u32).min(start + run as u32)).collect()
}

struct Learner<'a> {
    design: &'a Design<'a>,
    /// Further rows, which each epoch learns from first.
    stream: Option<&'a dyn Stream>,
    params: &'a Params,
    geometry: Geometry,
    overlaps: Vec<f64>,
    weights: Vec<Weights>,
    /// The mean of the weights over all steps is `weights - timed / steps` (Daumé 2006).
    timed: Vec<Weights>,
    steps: f64,
    /// Names this call's random streams.
    position: u64,
}

struct Row {
    overlap: f64,
    class: usize,
    weight: f64,
}

/// What an epoch offers the pocket.
struct Offer {
    last: Vec<f64>,
    mean: Vec<f64>,
    /// The share of the weight that was wrong when its turn came.
    mistakes: f64,
}

impl Learner<'_> {
    /// Learns from one row, and says whether it was a mistake.
    fn learn(
        &mut self,
        (shard, at): (&dyn Shard, usize),
        Row { overlap, class, weight }: Row,
        scores: &mut [f64],
    ) -> bool {
        for (score, weights) in scores.iter_mut().zip(&self.weights) {
            *score = weights.score(shard, at, overlap, &self.geometry);
        }
        let steps = self.steps;
        self.steps += 1.0;
        let mut update = |k: usize, sign: f64| {
            let step = sign * self.params.rate * weight;
            self.weights[k].add(shard, at, overlap, &self.geometry, step);
            if self.params.has_pocket {
                self.timed[k].add(shard, at, overlap, &self.geometry, step * steps);
            }
        };
        if let [score] = *scores {
            let sign = 2.0 * class as f64 - 1.0;
            return (sign * score <= 0.0).then(|| update(0, sign)).is_some();
        }
        let own = std::mem::replace(&mut scores[class], f64::NEG_INFINITY);
        let rival = best_class(scores);
        if own <= scores[rival] {
            update(class, 1.0);
            update(rival, -1.0);
        }
        own <= scores[rival]
    }

    /// Learns from each row once, and returns the weight of the mistakes.
    fn visit(
        &mut self,
        context: &Context,
        (design, overlaps): (&Design, &[f64]),
        path: [u64; 2],
    ) -> Result<f64> {
        let unit = design.weights.unit / self.design.weights.unit;
        let order =
            self.params.seed.map(|seed| shuffled(design.n_rows, &mut random::stream(seed, &path)));
        let positions = order.as_deref().map_or(Rows::Range(0..design.n_rows), Rows::Listed);
        let in_table = |at: usize| design.rows().get(positions.get(at)) as u32;
        let rows: Vec<u32> = (0..design.n_rows).map(in_table).collect();
        let (mut wrong, mut scores) = (0.0, vec![0.0; self.weights.len()]);
        let (all, mut facts) = ((&Rows::Listed(&rows), 0..design.n_rows), Vec::new());
        // A whole block of long rows would push the weights out of the cache.
        let is_long = !design.matrix.is_sparse() && design.n_features() > LONG_ROW;
        let block_rows = if is_long { 4 } else { design.matrix.block_rows() };
        design.matrix.visit(context, all, block_rows, |block, shard| {
            // In a loop of their own, the cache misses of shuffled rows overlap.
            facts.extend(block.map(|it| positions.get(it)).map(|row| Row {
                overlap: overlaps[row],
                class: design.targets[row] as usize,
                weight: unit * design.weights.get(row),
            }));
            for (at, row @ Row { weight, .. }) in facts.drain(..).enumerate() {
                if self.learn((shard, at), row, &mut scores) {
                    wrong += weight;
                }
            }
            Ok(())
        })?;
        Ok(wrong)
    }

    fn epoch(&mut self, context: &Context, epoch: usize) -> Result<Offer> {
        let (design, mut wrong, mut total) = (self.design, 0.0, self.design.weights.total);
        if let Some(stream) = self.stream {
            stream.visit(&mut |samples, _| {
                let batch = Design::shifted_by(
                    samples,
                    design.matrix.shift.clone(),
                    design.has_intercept(),
                );
                let overlaps = self.geometry.overlaps(context, &batch)?;
                if !overlaps.iter().all(|it| it.is_finite()) {
                    batch.moments(context)?;
                }
                total += batch.weights.total / design.weights.unit;
                wrong +=
                    self.visit(context, (&batch, &overlaps), [epoch as u64, self.steps as u64])?;
                Ok(())
            })?;
        }
        let overlaps = std::mem::take(&mut self.overlaps);
        wrong += self.visit(context, (design, &overlaps), [epoch as u64, self.position])?;
        self.overlaps = overlaps;
        let flatten = |weights: &[Weights]| -> Vec<f64> {
            weights.iter().map(|it| self.geometry.coefficients(it)).collect::<Vec<_>>().concat()
        };
        let last = flatten(&self.weights);
        let mut mean = last.clone();
        add_scaled(&mut mean, -1.0 / self.steps, &flatten(&self.timed));
        Ok(Offer { last, mean, mistakes: wrong / total })
    }
}

/// The best weights so far.
struct Pocket<'a> {
    /// The rows that it is judged on, and whether they are held out from training.
    judge: (&'a Design<'a>, bool),
    /// Whether those are all the training rows.
    sees_all: bool,
    params: &'a Params,
    best: Vec<f64>,
    errors: f64,
    idle: usize,
}

impl Pocket<'_> {
    /// Takes what is better, and says whether learning is over.
    fn consider(&mut self, context: &Context, offer: Offer, is_last: bool) -> Result<bool> {
        let ((design, is_held), is_perfect) = (self.judge, offer.mistakes == 0.0);
        if !self.params.has_pocket || (is_perfect && !is_held) {
            self.best = offer.last;
            return Ok(is_perfect);
        }
        let mut candidates = vec![offer.mean];
        // The last weights are no better than those that made this epoch's mistakes.
        if is_held || offer.mistakes <= 1.2 * self.errors + 0.02 {
            candidates.push(offer.last);
        }
        let (rates, earlier) =
            (error_rates(context, design, &candidates, self.errors)?, self.errors);
        for (candidate, errors) in candidates.into_iter().zip(rates) {
            if errors < self.errors {
                (self.best, self.errors) = (candidate, errors);
            }
        }
        self.idle =
            if self.errors < earlier - self.params.limits.tolerance { 0 } else { self.idle + 1 };
        // Few mistakes may mean separable rows, which get as many more epochs as are cheap.
        let is_close = !is_held && self.errors < 0.005 + 10.0 / design.n_rows as f64;
        let further = if is_close && !is_last { 1_000_000 / design.n_rows } else { 0 };
        let is_idle = self.params.patience.is_some_and(|patience| self.idle >= patience + further);
        Ok(is_perfect || is_idle || (self.errors == 0.0 && self.sees_all))
    }
}

/// The pocket is judged on `held` rows if there are any, and otherwise on `design`, which also
/// sets the standards. With a `stream`, it must be a fair sample of all the training rows.
pub fn fit(
    context: &Context,
    (design, held): (&Design, Option<&Design>),
    stream: Option<&dyn Stream>,
    params: &Params,
    (start, standards): (Option<&[f64]>, &mut Standards),
) -> Result<(Vec<f64>, Outcome)> {
    let (width, size, limits) = (design.width(), 1 + design.n_features(), params.limits);
    let outputs = if params.n_classes == 2 { 1 } else { params.n_classes };
    reserve(design, outputs)?;
    standards.absorb(design, &design.moments(context)?);
    held.map(|held| held.moments(context)).transpose()?;
    let geometry = Geometry::new(
        standards.centres(design),
        standards.squared_units(design).into_iter().map(reciprocal).collect(),
    );
    let first =
        |k: usize| start.map_or(vec![0.0; width], |rows| design.shifted(&rows[k * size..][..size]));
    // Shuffled rows are gathered from columns several times slower than they are learnt from.
    let table = design.matrix.table;
    let is_copied = is_by_column(table)
        && params.seed.is_some()
        && limits.max_iterations > 1
        && table.size() <= MOST_COPIED;
    let all = (table, &Rows::Range(0..table.n_rows()));
    let copy = is_copied.then(|| copy_all(context, all, |_| Ok(()))).transpose()?;
    let shape = (table.n_rows(), table.n_columns());
    let by_row = copy.as_ref().map(|it| {
        Table::Dense(Values::F64(ArrayView2::from_shape(shape, &it.0).expect("the length matches")))
    });
    let samples = by_row.as_ref().map(|table| Samples {
        table,
        rows: design.rows(),
        targets: &design.targets,
        weights: design.weights.clone(),
    });
    let shift = || design.matrix.shift.clone();
    let copied = samples.as_ref().map(|it| Design::shifted_by(it, shift(), design.has_intercept()));
    let design = copied.as_ref().unwrap_or(design);
    let mut learner = Learner {
        design,
        stream,
        params,
        overlaps: geometry.overlaps(context, design)?,
        weights: (0..outputs).map(|k| geometry.weights(first(k))).collect(),
        timed: vec![geometry.weights(vec![0.0; width]); outputs],
        geometry,
        steps: 0.0,
        position: standards.stream_position(design),
    };
    let judge = (held.unwrap_or(design), held.is_some());
    let sees_all = held.is_none() && stream.is_none();
    let mut pocket =
        Pocket { judge, sees_all, params, best: Vec::new(), errors: f64::INFINITY, idle: 0 };
    let (mut offer, mut outcome) =
        (Some(learner.epoch(context, 0)?), Outcome::new(0, Stop::OutOfIterations));
    while let Some(judged) = offer.take() {
        limits.begin(context, outcome.iterations)?;
        outcome.iterations += 1;
        let (epoch, mut is_over) = (outcome.iterations, false);
        let (is_last, mut judged) = (epoch == limits.max_iterations, Some(judged));
        let mut learn = || {
            offer = (!is_last).then(|| learner.epoch(context, epoch)).transpose()?;
            Ok(())
        };
        let mut judge = || {
            is_over =
                judged.take().map_or(Ok(false), |it| pocket.consider(context, it, is_last))?;
            Ok(())
        };
        if stream.is_none() {
            // The next epoch runs while this one is judged, and is thrown away if it was not needed.
            let tasks: [&mut (dyn FnMut() -> Result<()> + Send); 2] = [&mut learn, &mut judge];
            context.map(tasks, design.n_rows * design.matrix.row_size(), |task| task())?;
        } else if judge().map(|()| !is_over)? {
            learn()?;
        }
        if is_over {
            (offer, outcome.stop) = (None, Stop::Converged);
        }
    }
    Ok((pocket.best.chunks_exact(width).flat_map(|it| design.unshift(it, 1)).collect(), outcome))
}
