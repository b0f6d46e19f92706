//! Support vector classification, one class against another, and regression.

use rand::seq::SliceRandom;

use super::expansion::Expansion;
use super::function::Kernel;
use super::matrix::{Matrix, Training};
use super::model::{Head, KernelModel, pairs};
use super::probability::{Held, Sigmoid};
use crate::data::compressed::Compressed;
use crate::data::points::Points;
use crate::data::samples::Samples;
use crate::data::table::Rows;
use crate::error::Result;
use crate::loss::{Link, Loss};
use crate::optim::smo::{Dual, Solution, solve};
use crate::optim::{Limits, Outcome};
use crate::runtime::{Context, random, reserve_memory};

const FOLDS: usize = 5;

pub struct Params {
    pub kernel: Kernel,
    pub c: f64,
    pub shrinks: bool,
    pub cache_bytes: f64,
    pub limits: Limits,
}

pub struct Fitted {
    pub model: KernelModel,
    /// The support vectors' rows in the table.
    pub support: Vec<u32>,
    /// For each pair of classes.
    pub outcomes: Vec<Outcome>,
}

/// The rows in the order of training, ready for the kernel.
struct Arranged {
    /// Their positions among the samples, and their rows in the table.
    positions: Vec<u32>,
    rows: Vec<u32>,
    points: Points,
    units: Option<Points>,
    centre: Vec<f64>,
}

impl Arranged {
    fn new(
        context: &Context,
        samples: &Samples,
        kernel: Kernel,
        positions: Vec<u32>,
    ) -> Result<Self> {
        let rows: Vec<u32> =
            positions.iter().map(|&at| samples.rows.get(at as usize) as u32).collect();
        let points = Points::for_training(context, samples.table, &Rows::Listed(&rows))?;
        kernel.check(&points)?;
        let units = (kernel == Kernel::Precomputed)
            .then(|| Points::units(points.n_columns(), rows.clone()));
        let centre = kernel.centre(&points);
        Ok(Self { positions, rows, points: points.shifted(&centre), units, centre })
    }

    fn training(&self, params: &Params, starts: &[usize]) -> Training<'_> {
        Training::new(
            params.kernel,
            (self.units.as_ref().unwrap_or(&self.points), &self.points),
            starts,
            params.cache_bytes,
        )
    }

    /// Keeps the rows that have a coefficient, and returns their numbers in the table too.
    fn expansion(
        self,
        context: &Context,
        (samples, kernel): (&Samples, Kernel),
        starts: &[usize],
        all: &[f64],
    ) -> Result<(Expansion, Vec<u32>)> {
        let outputs = all.len() / self.rows.len();
        let own = |at: usize| &all[at * outputs..][..outputs];
        let kept: Vec<usize> =
            (0..self.rows.len()).filter(|&at| own(at).iter().any(|&it| it != 0.0)).collect();
        let support: Vec<u32> = kept.iter().map(|&at| self.rows[at]).collect();
        let points = match self.units {
            Some(units) => Points::units(units.n_columns(), support.clone()),
            None => Points::gather(
                context,
                samples.table,
                &Rows::Listed(&support),
                self.points.is_sparse(),
            )?,
        };
        let starts = starts.iter().map(|&start| kept.partition_point(|&at| at < start)).collect();
        let coefficients = kept.iter().flat_map(|&at| own(at)).copied().collect();
        Ok((Expansion::new((kernel, self.centre), points, starts, outputs, coefficients), support))
    }
}

/// A pair's sigmoid, from decision values that come from the other folds. A row with bounds of zero
/// takes no part in a fit, yet its gradient gives its decision value.
fn calibrate(
    context: &Context,
    matrix: &mut Matrix,
    (dual, weights, whole): (&Dual, &[f64], &Solution),
    params: &Params,
    random: &mut random::Generator,
) -> Result<Sigmoid> {
    let (n, mut held) = (weights.len(), Vec::<Held>::new());
    let judged = |found: &Solution, i: usize| {
        (dual.targets[i] - found.gradients[i] + found.intercept, dual.targets[i] > 0.0, weights[i])
    };
    let firsts = dual.targets.iter().filter(|&&it| it > 0.0).count();
    if firsts.min(n - firsts) < FOLDS {
        // Folds would lack most of so small a class, and Platt's softened targets keep the fit modest.
        return Sigmoid::fit(context, &(0..n).map(|i| judged(whole, i)).collect::<Vec<_>>());
    }
    let mut order: Vec<usize> = (0..n).collect();
    order.shuffle(random);
    order.sort_by_key(|&i| dual.targets[i] > 0.0);
    for fold in 0..FOLDS {
        let mut rest =
            Dual { targets: dual.targets.clone(), bounds: dual.bounds.clone(), epsilon: 0.0 };
        let tested = || order.iter().copied().skip(fold).step_by(FOLDS);
        tested().for_each(|i| rest.bounds[i] = (0.0, 0.0));
        let found = solve(context, matrix, &rest, params.shrinks, params.limits.quiet())?;
        held.extend(tested().map(|i| judged(&found, i)));
    }
    Sigmoid::fit(context, &held)
}

/// With a `seed` for their folds, it fits probabilities too.
pub fn classify(
    context: &Context,
    samples: &Samples,
    n_classes: usize,
    params: &Params,
    seed: Option<u64>,
) -> Result<Fitted> {
    let (n, outputs) = (samples.count(), n_classes - 1);
    reserve_memory(24.0 * (n + 10 * n_classes) as f64 * outputs as f64, || {
        format!("An SVM for {n_classes} classes")
    })?;
    let by_class = Compressed::from_pairs(
        n_classes,
        samples.targets.iter().map(|&it| it as usize).zip(0u32..),
    );
    let (mut starts, mut positions) = (vec![0], Vec::new());
    for class in 0..n_classes {
        positions.extend(by_class.group(class));
        starts.push(positions.len());
    }
    let arranged = Arranged::new(context, samples, params.kernel, positions)?;
    let (training, count) = (arranged.training(params, &starts), n_classes * outputs / 2);
    // A few pairs would leave threads idle, so they take turns and share the threads.
    let concurrent = if count >= 4 * context.threads() { context.threads() } else { 1 };
    let fits = context.map(
        pairs(n_classes).enumerate().collect::<Vec<_>>(),
        if concurrent > 1 { usize::MAX / 2 } else { 0 },
        |(at, (a, b))| {
            Limits { max_iterations: count, ..params.limits }.begin(context, at)?;
            let mut matrix = training.matrix(&[a, b], concurrent);
            let weights: Vec<f64> = matrix
                .members
                .iter()
                .map(|&it| samples.weights.get(arranged.positions[it as usize] as usize))
                .collect();
            let targets: Vec<f64> = matrix
                .members
                .iter()
                .map(|&it| if (it as usize) < starts[b] { 1.0 } else { -1.0 })
                .collect();
            let bound = |(sign, weight): (&f64, &f64)| {
                let end = sign * params.c * samples.weights.unit * weight;
                (end.min(0.0), end.max(0.0))
            };
            let dual = Dual {
                bounds: targets.iter().zip(&weights).map(bound).collect(),
                targets,
                epsilon: 0.0,
            };
            let found = solve(
                context,
                &mut matrix,
                &dual,
                params.shrinks,
                if count == 1 { params.limits } else { params.limits.quiet() },
            )?;
            let sigmoid = seed.map(|seed| {
                calibrate(
                    context,
                    &mut matrix,
                    (&dual, &weights, &found),
                    params,
                    &mut random::stream(seed, &[at as u64]),
                )
            });
            Ok((found.values, found.intercept, found.outcome, sigmoid.transpose()?))
        },
    )?;
    drop(training);
    let mut coefficients = vec![0.0; n * outputs];
    for ((a, b), (values, ..)) in pairs(n_classes).zip(&fits) {
        let places = (starts[a]..starts[a + 1])
            .map(|it| it * outputs + b - 1)
            .chain((starts[b]..starts[b + 1]).map(|it| it * outputs + a));
        places.zip(values).for_each(|(place, &value)| coefficients[place] = value);
    }
    let (expansion, support) =
        arranged.expansion(context, (samples, params.kernel), &starts, &coefficients)?;
    let head = Head::Pairs(fits.iter().filter_map(|it| it.3).collect());
    let model = KernelModel { expansion, intercepts: fits.iter().map(|it| it.1).collect(), head };
    Ok(Fitted { model, support, outcomes: fits.iter().map(|it| it.2).collect() })
}

/// The tolerance is in the target's unit, but never looser than for a standardised target, nor
/// tighter than a million times that.
pub fn regress(
    context: &Context,
    samples: &Samples,
    epsilon: f64,
    params: &Params,
) -> Result<Fitted> {
    let (n, weights) = (samples.count(), &samples.weights);
    let arranged = Arranged::new(context, samples, params.kernel, (0..n as u32).collect())?;
    let mean = Loss::Squared.baseline(samples.targets, weights)[0];
    let targets: Vec<f64> = samples.targets.iter().map(|it| it - mean).collect();
    let spread = weights.mean(targets.iter().map(|it| it * it)).sqrt();
    let limits = Limits {
        tolerance: params.limits.tolerance * 1f64.clamp(1e-6 * spread, spread),
        ..params.limits
    };
    let bounds =
        (0..n).map(|row| params.c * weights.unit * weights.get(row)).map(|it| (-it, it)).collect();
    let training = arranged.training(params, &[0, n]);
    let found = solve(
        context,
        &mut training.matrix(&[0], 1),
        &Dual { targets, bounds, epsilon },
        params.shrinks,
        limits,
    )?;
    drop(training);
    let (expansion, support) =
        arranged.expansion(context, (samples, params.kernel), &[0, n], &found.values)?;
    let model = KernelModel {
        expansion,
        intercepts: vec![mean + found.intercept],
        head: Head::Linked(Link::Identity),
    };
    Ok(Fitted { model, support, outcomes: vec![found.outcome] })
}
