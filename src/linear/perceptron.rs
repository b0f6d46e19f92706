//! The perceptron learning algorithm on standardised columns, with Gallant's pocket.
//!
//! With more than two classes, a mistake moves the right class up and its best rival down, so it
//! ends without mistakes wherever some linear rule does.

use rand::seq::SliceRandom;

use super::classify::reserve;
use super::model::best_class;
use super::stochastic::Standards;
use crate::data::design::{Design, Pass, Shard, lanes};
use crate::error::Result;
use crate::math::vector::{add_scaled, dot, reciprocal};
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

/// One output's weights, as `sums - count · centres / units`, so that an update by a sparse row
/// stays sparse although the columns are centred.
#[derive(Clone)]
struct Weights {
    sums: Vec<f64>,
    count: f64,
    /// `sums · centres`.
    at_centre: f64,
}

struct Geometry {
    centres: Vec<f64>,
    /// The reciprocal of each column's squared unit.
    scales: Vec<f64>,
    /// `centres · scales`, item by item.
    pulls: Vec<f64>,
    /// `pulls · centres`.
    centre_square: f64,
}

impl Geometry {
    fn new(design: &Design, standards: &Standards) -> Self {
        let centres = standards.centres(design);
        let scales: Vec<f64> =
            standards.squared_units(design).into_iter().map(reciprocal).collect();
        let pulls: Vec<f64> = centres.iter().zip(&scales).map(|(a, b)| a * b).collect();
        Self { centre_square: dot(&pulls, &centres), centres, scales, pulls }
    }

    /// From coefficients of the shifted design.
    fn weights(&self, mut sums: Vec<f64>) -> Weights {
        let at_centre = dot(&sums, &self.centres);
        sums[0] += at_centre;
        Weights { sums, count: 0.0, at_centre }
    }

    fn coefficients(&self, weights: &Weights) -> Vec<f64> {
        let mut out = weights.sums.clone();
        add_scaled(&mut out, -weights.count, &self.pulls);
        out[0] -= dot(&out, &self.centres);
        out
    }
}

impl Weights {
    /// `overlap` is the row times the geometry's `pulls`.
    fn score(&self, shard: &dyn Shard, row: usize, overlap: f64, geometry: &Geometry) -> f64 {
        shard.dot_row(row, &self.sums)
            - self.at_centre
            - self.count * (overlap - geometry.centre_square)
    }

    fn add(&mut self, shard: &dyn Shard, row: usize, overlap: f64, geometry: &Geometry, step: f64) {
        shard.add_row(row, step, &geometry.scales, &mut self.sums);
        self.count += step;
        self.at_centre += step * overlap;
    }
}

/// The share of the weight that each candidate gets wrong. One output's coefficients follow another's.
fn error_rates(context: &Context, design: &Design, candidates: &[Vec<f64>]) -> Result<Vec<f64>> {
    let (width, outputs) = (design.width(), candidates[0].len() / design.width());
    let lanes = lanes(outputs * candidates.len());
    let mut packed = vec![0.0; width * lanes];
    for (lane, values) in candidates.iter().flat_map(|it| it.chunks_exact(width)).enumerate() {
        values.iter().enumerate().for_each(|(column, &it)| packed[column * lanes + lane] = it);
    }
    let pass = Pass { answer_size: 0, ..design.linear_pass(lanes) };
    design.sweep(
        context,
        pass,
        || vec![0.0; candidates.len()],
        |errors, raw, block, shard| {
            shard.multiply(&packed, lanes, raw);
            for (raw, row) in raw.chunks_exact(lanes).zip(block) {
                let share = design.weights.get(row) / design.weights.total;
                for (errors, scores) in errors.iter_mut().zip(raw.chunks_exact(outputs)) {
                    *errors += f64::from(best_class(scores) as f64 != design.targets[row]) * share;
                }
            }
        },
    )
}

/// Many rows are shuffled in short runs, which memory delivers faster than single ones.
fn shuffled(n_rows: usize, random: &mut random::Generator) -> Vec<u32> {
    let run = (n_rows / 10_000).clamp(1, 8);
    let mut starts: Vec<u32> = (0..n_rows as u32).step_by(run).collect();
    starts.shuffle(random);
    starts.into_iter().flat_map(|start| start..(n_rows as u32).min(start + run as u32)).collect()
}

/// The pocket is judged on `held` rows if there are any, and otherwise on the training rows.
pub fn fit(
    context: &Context,
    (design, held): (&Design, Option<&Design>),
    params: &Params,
    (start, standards): (Option<&[f64]>, &mut Standards),
) -> Result<(Vec<f64>, Outcome)> {
    let (width, size) = (design.width(), 1 + design.n_features());
    let outputs = if params.n_classes == 2 { 1 } else { params.n_classes };
    reserve(design, outputs)?;
    standards.absorb(design, &design.moments(context)?);
    held.map(|held| held.moments(context)).transpose()?;
    let geometry = Geometry::new(design, standards);
    let overlaps = design.multiply(context, &geometry.pulls)?;
    let first =
        |k: usize| start.map_or(vec![0.0; width], |rows| design.shifted(&rows[k * size..][..size]));
    let mut weights: Vec<Weights> = (0..outputs).map(|k| geometry.weights(first(k))).collect();
    let flatten = |weights: &[Weights]| -> Vec<f64> {
        weights.iter().flat_map(|it| geometry.coefficients(it)).collect()
    };
    let (mut pocket, mut least, mut idle) = (flatten(&weights), f64::INFINITY, 0);
    // The mean of the weights over all steps is `weights - timed / steps` (Daumé 2006).
    let (mut timed, mut steps) = (vec![geometry.weights(vec![0.0; width]); outputs], 0.0);
    let mut outcome = Outcome::new(0, Stop::OutOfIterations);
    while outcome.iterations < params.limits.max_iterations {
        params.limits.begin(context, outcome.iterations)?;
        let path = [outcome.iterations as u64, standards.stream_position(design)];
        let order =
            params.seed.map(|seed| shuffled(design.n_rows, &mut random::stream(seed, &path)));
        let reordered = order.as_deref().map(|order| design.subset(order));
        let epoch = reordered.as_ref().unwrap_or(design);
        outcome.iterations += 1;
        let (mut mistakes, mut scores) = (0, vec![0.0; outputs]);
        let all = (&epoch.rows(), 0..design.n_rows);
        design.matrix.visit(context, all, design.matrix.block_rows().min(32), |block, shard| {
            for (at, row) in block.enumerate() {
                let overlap = overlaps[order.as_ref().map_or(row, |order| order[row] as usize)];
                let (class, step) =
                    (epoch.targets[row] as usize, params.rate * epoch.weights.get(row));
                for (score, weights) in scores.iter_mut().zip(&weights) {
                    *score = weights.score(shard, at, overlap, &geometry);
                }
                let mut update = |k: usize, step: f64| {
                    weights[k].add(shard, at, overlap, &geometry, step);
                    if params.has_pocket {
                        timed[k].add(shard, at, overlap, &geometry, step * steps);
                    }
                    mistakes += 1;
                };
                if let [score] = scores[..] {
                    let sign = 2.0 * class as f64 - 1.0;
                    if sign * score <= 0.0 {
                        update(0, sign * step);
                    }
                } else {
                    let own = std::mem::replace(&mut scores[class], f64::NEG_INFINITY);
                    let rival = best_class(&scores);
                    if own <= scores[rival] {
                        update(class, step);
                        update(rival, -step);
                    }
                }
                steps += 1.0;
            }
            Ok(())
        })?;
        let mut candidates = vec![flatten(&weights)];
        if !params.has_pocket || (mistakes == 0 && held.is_none()) {
            pocket = candidates.swap_remove(0);
        } else {
            candidates.push(candidates[0].clone());
            add_scaled(&mut candidates[1], -1.0 / steps, &flatten(&timed));
            let rates = error_rates(context, held.unwrap_or(design), &candidates)?;
            let best = usize::from(rates[1] <= rates[0]);
            idle = if rates[best] < least - params.limits.tolerance { 0 } else { idle + 1 };
            if rates[best] < least {
                (pocket, least) = (candidates.swap_remove(best), rates[best]);
            }
        }
        // Few mistakes may mean separable rows, which get as many more epochs as are cheap.
        let is_close = held.is_none() && least < 0.005 + 10.0 / design.n_rows as f64;
        let has_time = outcome.iterations < params.limits.max_iterations;
        let further = if is_close && has_time { 1_000_000 / design.n_rows } else { 0 };
        let is_idle = params.patience.is_some_and(|patience| idle >= patience + further);
        if mistakes == 0 || is_idle || (least == 0.0 && held.is_none()) {
            outcome.stop = Stop::Converged;
            break;
        }
    }
    Ok((pocket.chunks_exact(width).flat_map(|it| design.unshift(it, 1)).collect(), outcome))
}
