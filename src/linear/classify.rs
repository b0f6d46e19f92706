//! Logistic regression.

use rand::RngExt;

use super::centred::Centred;
use super::curvature::Hessian;
use super::lasso::Fold;
use super::objective::{Derivatives, Risk, RowLoss};
use super::questions::{Question, Remote};
use super::row_space::in_row_space;
use super::stochastic::Progress;
use crate::data::design::{Design, Moments, lanes};
use crate::error::Result;
use crate::loss::{Loss, Penalty};
use crate::math::vector::{dot, scale};
use crate::optim::smooth::{Curvature, Detail, Method, Objective, minimise};
use crate::optim::{Limits, Outcome};
use crate::runtime::{Context, random, reserve_memory};

/// A first guess comes from one row in this many.
const THINNING: usize = 8;

#[derive(Clone, Copy)]
pub struct Params {
    pub method: Method,
    pub limits: Limits,
}

#[derive(Default)]
pub struct Classifier {
    pub rows: Vec<f64>,
    pub outcome: Outcome,
    /// If some direction parts classes without a mistake, so that no maximum likelihood exists, the
    /// features that weigh most in it.
    pub separating: Vec<usize>,
    /// For an unpenalised fit of moderate size, the Hessian over the shifted columns and outputs.
    pub information: Vec<f64>,
    /// The sum of the loss that goes with it.
    pub loss: f64,
    /// Lets further rows move the fit no more than their share.
    pub progress: Progress,
}

/// Refuses more coefficients than the optimiser's vectors have room for.
pub fn reserve(design: &Design, outputs: usize) -> Result<()> {
    let floats = (30 * design.width() + 1024) as f64 * lanes(outputs) as f64;
    reserve_memory(8.0 * floats, || format!("A model of {outputs} classes"))
}

/// The best intercepts, with every other coefficient zero.
fn baseline(design: &Design, loss: Loss) -> Vec<f64> {
    let mut x = vec![0.0; design.width() * lanes(loss.outputs())];
    if design.has_intercept() {
        // A class may be absent from a fold.
        let intercepts = loss.baseline(&design.targets, &design.weights);
        x.iter_mut().zip(intercepts).for_each(|(out, it)| *out = it.clamp(-30.0, 30.0));
    }
    x
}

/// A start and its curvature. On many rows, both come from a fit to a few of them.
pub(super) fn first_guess(
    context: &Context,
    risk: &Risk,
    (loss, moments): (Loss, &Moments),
    method: Method,
) -> Result<(Vec<f64>, Option<Hessian>)> {
    let (design, count) = (risk.design, risk.design.n_rows / THINNING);
    let is_tall = count >= 1_000.max(15 * design.width() * loss.outputs());
    let sample = risk.remote.map(Remote::sample);
    if method != Method::Adaptive || !sample.map_or(is_tall, |it| it.is_some()) {
        return Ok((baseline(design, loss), None));
    }
    let random = &mut random::stream(0, &[count as u64]);
    let pick = |group: usize| (group * THINNING + random.random_range(0..THINNING)) as u32;
    let few = sample.is_none().then(|| design.subset(&(0..count).map(pick).collect::<Vec<_>>()));
    let mut small =
        Risk { design: few.as_ref().unwrap_or(design), remote: sample.flatten(), ..risk.clone() };
    small.scale *= design.weights.total / small.design.weights.total;
    // The curvature of about one more row, for the sake of rare columns that the few lack.
    for (column, l2) in small.l2.iter_mut().enumerate().skip(1) {
        *l2 += 0.05 * small.scale * moments.reach(column).powi(2);
    }
    let start = first_guess(context, &small, (loss, moments), method)?;
    let found = minimise(context, &small, start, method, Limits::new(0.02, 30))?;
    Ok((found.x, Some(found.curvature)))
}

/// The softmax does not change when a column's coefficients all move together. This makes them sum
/// to zero, in the columns where the penalty leaves that free.
pub fn centre_classes(rows: &mut [f64], outputs: usize, penalty: Penalty) {
    let size = rows.len() / outputs;
    let free = if outputs == 1 {
        0
    } else if penalty.l1 > 0.0 {
        1
    } else {
        size
    };
    for column in 0..free {
        let mean = rows[column..].iter().step_by(size).sum::<f64>() / outputs as f64;
        rows[column..].iter_mut().step_by(size).for_each(|it| *it -= mean);
    }
}

/// Whether a direction widens some row's margin by `least`, and narrows none.
fn separates(context: &Context, risk: &Risk, direction: &[f64], least: f64) -> Result<bool> {
    let Moments { low, high, .. } = risk.ask(context, Question::Margins, direction)?.moments;
    Ok(high[0] >= least && low[0] >= -1e-3 * high[0].min(1.0))
}

/// The loss alone, which can answer any question about these rows.
pub fn plain_risk<'a>(design: &'a Design<'a>, loss: Loss) -> Risk<'a> {
    Risk::new(design, RowLoss::Plain(loss), Penalty::default())
}

/// Minimises the weighted sum of the loss plus the penalty, from `start` if there is one.
pub fn fit(
    context: &Context,
    (design, remote): (&Design, Option<&dyn Remote>),
    (loss, penalty): (Loss, Penalty),
    params: Params,
    start: Option<&[f64]>,
) -> Result<Classifier> {
    let outputs = loss.outputs();
    reserve(design, outputs)?;
    let is_wide = design.n_rows <= 2_000 && design.n_features() >= 500.max(4 * design.n_rows);
    let is_plain = remote.is_none() && start.is_none() && params.method == Method::Adaptive;
    if is_wide && is_plain && penalty.l1 == 0.0 && penalty.l2 > 0.0 && !design.matrix.is_sparse() {
        let centred = Centred::new(context, design)?;
        let fitted =
            in_row_space(context, &centred, penalty.l2 / design.weights.unit, |rotated| {
                fit(context, (rotated, None), (loss, penalty), params, None)
            })?;
        let progress = Progress::after(design, &centred.moments, outputs);
        return Ok(Classifier { progress, ..fitted });
    }
    let risk = Risk {
        remote,
        ..Risk::new(design, RowLoss::Plain(loss), penalty.times(1.0 / design.weights.unit))
    };
    let moments = risk.ask(context, Question::Moments, &[])?.moments;
    // Coefficients from other rows can be far worse than none.
    let value = |x: &[f64]| risk.evaluate(context, x).map(|it| it.0);
    let start = match start.map(|rows| design.shifted(rows)) {
        Some(x) if value(&x)? <= value(&baseline(design, loss))? => (x, None),
        _ => first_guess(context, &risk, (loss, &moments), params.method)?,
    };
    let found = minimise(context, &risk, start, params.method, params.limits)?;
    let mut fitted = Classifier {
        rows: design.unshift(&found.x, outputs),
        outcome: found.outcome,
        ..Default::default()
    };
    centre_classes(&mut fitted.rows, outputs, penalty);
    fitted.progress = Progress::after(design, &moments, outputs);
    if penalty.is_none() {
        let leading = |direction: &[f64]| {
            let rows = direction
                .chunks_exact(lanes(outputs))
                .enumerate()
                .skip(1)
                .take(design.n_features());
            let mut sizes: Vec<_> =
                rows.map(|(j, row)| (dot(row, row).sqrt() * moments.reach(j), j - 1)).collect();
            sizes.sort_by(|a, b| b.0.total_cmp(&a.0));
            sizes.iter().take(5).filter(|it| it.0 >= 0.2 * sizes[0].0).map(|it| it.1).collect()
        };
        if separates(context, &risk, &found.x, 1.0)? {
            fitted.separating = leading(&found.x);
        } else if risk.curvature_time(Detail::Full) <= 200.0 * (risk.evaluation_time() + 3e5) {
            // At a true minimum Newton's step is tiny. Towards infinity it adds one to a margin.
            let hessian = risk.curvature(context, &found.x, Detail::Full)?;
            let (value, mut step) = risk.evaluate(context, &found.x)?;
            fitted.loss = value * design.weights.unit;
            hessian.solve(&mut step);
            scale(&mut step, -1.0);
            if separates(context, &risk, &step, 0.3)? {
                fitted.separating = leading(&step);
            }
            if let Hessian::Full { matrix, .. } = hessian {
                fitted.information = matrix;
                scale(&mut fitted.information, design.weights.unit);
            }
        }
    }
    Ok(fitted)
}

/// A fit for one penalty of a path, with its mean loss on the held-out rows.
pub type Trial = (Classifier, f64);

/// The mean log loss, with no probability below the machine's epsilon. Otherwise one far-off row
/// would outweigh all others, and choose the strongest penalty.
fn held_out_loss(context: &Context, design: &Design, loss: Loss, x: &[f64]) -> Result<f64> {
    let (risk, most) = (plain_risk(design, loss), -f64::EPSILON.ln());
    let (pass, start) = (design.linear_pass(risk.lanes()), || vec![0.0]);
    let total =
        design.sweep(context, pass, start, |total, out: &mut Derivatives, block, shard| {
            risk.differentiate((block.clone(), shard), x, out);
            let each = block
                .zip(&out.losses)
                .map(|(row, it)| design.weights.get(row) * it.clamp(0.0, most));
            total[0] += each.sum::<f64>();
        })?;
    Ok(total[0] / design.weights.total)
}

/// Fits each fold along each path of penalties, every fit from the one before.
pub fn cross_validate(
    context: &Context,
    design: &Design,
    (loss, paths): (Loss, &[Vec<Penalty>]),
    folds: &[Fold],
    params: Params,
) -> Result<Vec<Trial>> {
    let (outputs, count) = (loss.outputs(), folds.len() * paths.len());
    reserve(design, outputs * (1 + count * paths[0].len() / 15))?;
    design.moments(context)?;
    let trials = context.map(0..count, usize::MAX / 2, |task| {
        Limits { max_iterations: count, ..params.limits }.begin(context, task)?;
        let fold = &folds[task / paths.len()];
        let (train, test) = (design.subset(fold.train), design.subset(fold.test));
        let (mut x, mut trials) = (baseline(&train, loss), Vec::new());
        for &penalty in &paths[task % paths.len()] {
            let risk =
                Risk::new(&train, RowLoss::Plain(loss), penalty.times(1.0 / design.weights.unit));
            let found = minimise(context, &risk, (x, None), params.method, params.limits.quiet())?;
            x = found.x;
            let mut rows = design.unshift(&x, outputs);
            centre_classes(&mut rows, outputs, penalty);
            let fitted = Classifier { rows, outcome: found.outcome, ..Default::default() };
            trials.push((fitted, held_out_loss(context, &test, loss, &x)?));
        }
        Ok(trials)
    })?;
    Ok(trials.into_iter().flatten().collect())
}
