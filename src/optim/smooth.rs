//! Line-search descent for a smooth convex function, plus an optional L1 term.
//!
//! One loop is gradient descent, L-BFGS and Newton's method: they differ in how many steps they
//! remember and in how much curvature they buy. With an L1 term it takes proximal Newton steps where
//! the Hessian is at hand, and otherwise keeps to an orthant (Andrew and Gao 2007).

use std::collections::VecDeque;

use super::{Limits, Outcome, Stop};
use crate::error::Result;
use crate::math::vector::{add_scaled, dot, scale, shrink};
use crate::runtime::Context;

const MEMORY: usize = 10;

/// How much of the Hessian is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Diagonal,
    /// One block that stands for all those on the diagonal.
    Block,
    Full,
}

pub trait Curvature {
    fn detail(&self) -> Detail;
    /// Multiplies by the inverse.
    fn solve(&self, values: &mut [f64]);
    /// The step from `x` that minimises the quadratic model plus the L1 term. Needs [`Detail::Full`].
    fn proximal_step(&self, context: &Context, at: &Point, l1: &[f64]) -> Result<Vec<f64>>;
}

/// The inverse of each entry of a diagonal.
pub struct Diagonal(pub Vec<f64>);

impl Curvature for Diagonal {
    fn detail(&self) -> Detail {
        Detail::Diagonal
    }

    fn solve(&self, values: &mut [f64]) {
        values.iter_mut().zip(&self.0).for_each(|(value, inverse)| *value *= inverse);
    }

    fn proximal_step(&self, _: &Context, _: &Point, _: &[f64]) -> Result<Vec<f64>> {
        unreachable!("the Hessian is never affordable")
    }
}

pub trait Objective {
    type Curvature: Curvature;

    /// The value and gradient of the smooth part.
    fn evaluate(&self, context: &Context, x: &[f64]) -> Result<(f64, Vec<f64>)>;
    fn curvature(&self, context: &Context, x: &[f64], detail: Detail) -> Result<Self::Curvature>;
    /// What that costs, in evaluations.
    fn curvature_cost(&self, detail: Detail) -> f64;
    /// The weight of each |xᵢ|, or nothing.
    fn l1(&self) -> &[f64];
    /// A value that is as good as zero, to which the tolerance applies if the minimum is less.
    fn negligible(&self) -> f64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// L-BFGS that buys more curvature as its iterations pay for it, up to Newton's method.
    Adaptive,
    Newton,
    /// Scaled by the diagonal.
    Gradient,
}

pub struct Point {
    pub x: Vec<f64>,
    /// With the L1 term, which `gradient` lacks.
    pub value: f64,
    pub gradient: Vec<f64>,
}

fn l1_term(l1: &[f64], x: impl Iterator<Item = f64>) -> f64 {
    l1.iter().zip(x).map(|(weight, x)| weight * x.abs()).sum()
}

impl Point {
    fn new(context: &Context, objective: &impl Objective, x: Vec<f64>) -> Result<Self> {
        let (value, gradient) = objective.evaluate(context, &x)?;
        Ok(Self { value: value + l1_term(objective.l1(), x.iter().copied()), x, gradient })
    }

    /// The least subgradient.
    fn slope(&self, l1: &[f64]) -> Vec<f64> {
        let mut slope = self.gradient.clone();
        for ((slope, &x), &weight) in slope.iter_mut().zip(&self.x).zip(l1) {
            *slope = if x == 0.0 { shrink(*slope, weight) } else { *slope + weight * x.signum() };
        }
        slope
    }
}

/// Recent changes of x and of the gradient, with their product.
#[derive(Default)]
struct History {
    pairs: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    /// Corrects the scale of a curvature that is not the Hessian.
    stretch: Option<f64>,
    count: usize,
}

impl History {
    fn push(
        &mut self,
        from: &Point,
        to: &Point,
        l1: &[f64],
        curvature: &impl Curvature,
        keep: usize,
    ) {
        let difference = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a - b).collect();
        let moved: Vec<f64> = difference(&to.x, &from.x);
        let mut turned: Vec<f64> = difference(&to.gradient, &from.gradient);
        for ((turned, &moved), &weight) in turned.iter_mut().zip(&moved).zip(l1) {
            *turned = if moved == 0.0 && weight > 0.0 { 0.0 } else { *turned };
        }
        let product = dot(&moved, &turned);
        if product > 0.0 {
            self.count += 1;
            // It drifts slowly, and costs a solve.
            let is_due = self.stretch.is_none() || self.count.is_multiple_of(4);
            if curvature.detail() == Detail::Diagonal
                || (curvature.detail() == Detail::Block && is_due)
            {
                let mut solved = turned.clone();
                curvature.solve(&mut solved);
                self.stretch = Some(product / dot(&turned, &solved)).filter(|it| it.is_finite());
            }
            self.pairs.push_front((moved, turned, product));
            self.pairs.truncate(keep);
        }
    }

    /// The two-loop recursion (Nocedal and Wright, algorithm 7.4).
    fn solve(
        &self,
        context: &Context,
        curvature: &impl Curvature,
        values: &mut [f64],
    ) -> Result<()> {
        let mut shares = Vec::with_capacity(self.pairs.len());
        let mut pending: (f64, &[f64]) = (0.0, &[]);
        for (moved, turned, product) in &self.pairs {
            let share = add_then_dot(context, values, pending, moved)? / product;
            shares.push(share);
            pending = (-share, turned);
        }
        add_then_dot(context, values, std::mem::take(&mut pending), &[])?;
        curvature.solve(values);
        if let Some(stretch) = self.stretch {
            scale(values, stretch);
        }
        for ((moved, turned, product), share) in self.pairs.iter().zip(shares).rev() {
            pending = (share - add_then_dot(context, values, pending, turned)? / product, moved);
        }
        add_then_dot(context, values, pending, &[]).map(drop)
    }
}

/// Adds a multiple of one vector to `values`, and returns their product with another. Either may be
/// empty. Long vectors are bound by memory, so threads share them, and both steps take one pass.
fn add_then_dot(
    context: &Context,
    values: &mut [f64],
    (factor, added): (f64, &[f64]),
    other: &[f64],
) -> Result<f64> {
    const BAND: usize = 4096;
    let cost = (added.len() + other.len()) / 4;
    let products = context.map(values.chunks_mut(BAND).enumerate(), cost, |(band, values)| {
        add_scaled(values, factor, added.get(band * BAND..).unwrap_or_default());
        Ok(dot(other.get(band * BAND..).unwrap_or_default(), values))
    })?;
    Ok(products.iter().sum())
}

/// A direction, and the fall in value that its linear model promises.
struct Step {
    direction: Vec<f64>,
    decrement: f64,
    /// Whether a variable with an L1 term stops at zero.
    keeps_orthant: bool,
}

impl Step {
    fn new(
        context: &Context,
        at: &Point,
        l1: &[f64],
        curvature: &impl Curvature,
        history: &History,
    ) -> Result<Self> {
        if !l1.is_empty() && curvature.detail() == Detail::Full {
            let direction = curvature.proximal_step(context, at, l1)?;
            let changes = at.x.iter().zip(&direction).map(|(x, d)| x.abs() - (x + d).abs());
            let saved: f64 = l1.iter().zip(changes).map(|(weight, change)| weight * change).sum();
            let decrement = saved - dot(&at.gradient, &direction);
            return Ok(Self { direction, decrement, keeps_orthant: false });
        }
        let slope = at.slope(l1);
        let mut direction: Vec<f64> = slope.iter().map(|it| -it).collect();
        history.solve(context, curvature, &mut direction)?;
        for (i, &weight) in l1.iter().enumerate() {
            if weight > 0.0 && at.x[i] == 0.0 && direction[i] * slope[i] >= 0.0 {
                direction[i] = 0.0;
            }
        }
        Ok(Self { decrement: -dot(&slope, &direction), direction, keeps_orthant: true })
    }

    fn taken(&self, from: &[f64], length: f64, l1: &[f64]) -> Vec<f64> {
        let mut x = from.to_vec();
        add_scaled(&mut x, length, &self.direction);
        if self.keeps_orthant {
            for ((x, from), &weight) in x.iter_mut().zip(from).zip(l1) {
                *x = if weight > 0.0 && *x * from < 0.0 { 0.0 } else { *x };
            }
        }
        x
    }

    /// Backtracks until the value falls. Returns the point, and the evaluations that it took.
    fn search(
        &self,
        context: &Context,
        objective: &impl Objective,
        from: &Point,
    ) -> Result<(Option<Point>, usize)> {
        const TRIES: usize = 40;
        let rounding = 1e-14 * (from.value + objective.negligible());
        let mut length = 1.0;
        for tries in 1..=TRIES {
            let next = Point::new(context, objective, self.taken(&from.x, length, objective.l1()))?;
            let (rise, promised) = (next.value - from.value, length * self.decrement);
            if rise <= rounding - 1e-4 * promised {
                return Ok((Some(next), tries));
            }
            // The minimum of the parabola through both values and the first slope.
            let share = 0.5 * promised / (rise + promised);
            length *= if share > 0.05 { share.min(0.5) } else { 0.05 };
        }
        Ok((None, TRIES))
    }
}

pub struct Minimum<C> {
    pub x: Vec<f64>,
    pub outcome: Outcome,
    /// The curvature that was last in use.
    pub curvature: C,
}

/// Ends when the next step promises less than the square of the tolerance times the value.
/// `curvature` may come from a similar problem.
pub fn minimise<O: Objective>(
    context: &Context,
    objective: &O,
    (start, curvature): (Vec<f64>, Option<O::Curvature>),
    method: Method,
    limits: Limits,
) -> Result<Minimum<O::Curvature>> {
    let l1 = objective.l1();
    let affordable = |spent: usize| match method {
        Method::Newton => Detail::Full,
        Method::Gradient => Detail::Diagonal,
        Method::Adaptive => [Detail::Full, Detail::Block]
            .into_iter()
            .find(|&detail| objective.curvature_cost(detail) <= 6.0 + 2.0 * spent as f64)
            .unwrap_or(Detail::Diagonal),
    };
    let mut is_fresh = curvature.is_none();
    let mut curvature =
        curvature.map_or_else(|| objective.curvature(context, &start, affordable(0)), Ok)?;
    let mut at = Point::new(context, objective, start)?;
    let (mut history, mut outcome) = (History::default(), Outcome::default());
    let (mut spent, mut refreshed, mut earlier, mut is_trusted) = (0, 0, f64::INFINITY, is_fresh);
    // Where the Hessian gives no useful step, its diagonal takes over for a while.
    let mut wary_until = 0;
    outcome.stop = loop {
        limits.begin(context, outcome.iterations)?;
        let mut step = Step::new(context, &at, l1, &curvature, &history)?;
        let size = at.value + objective.negligible();
        let least = if curvature.detail() == Detail::Full { 1e-20 } else { 1e-15 };
        let mut goal = limits.tolerance.powi(2).max(least) * size;

        let is_wary = outcome.iterations < wary_until;
        let detail =
            if is_wary { Detail::Diagonal } else { affordable(spent).max(curvature.detail()) };
        let (cost, since) = (objective.curvature_cost(detail), (spent - refreshed) as f64);
        let is_slow = step.decrement > goal.max(0.03 * earlier);
        let is_due = match detail {
            Detail::Full if method == Method::Newton || cost <= 1.0 => true,
            _ if detail > curvature.detail() => is_slow,
            Detail::Full => is_slow && 2.0 * since >= cost,
            _ => is_slow && since >= cost.max(2.0 * refreshed as f64).max(3.0),
        };
        if is_due && !is_fresh {
            curvature = objective.curvature(context, &at.x, detail)?;
            history.stretch = None;
            if detail == Detail::Full {
                history.pairs.clear();
            }
            (refreshed, is_fresh) = (spent, true);
            step = Step::new(context, &at, l1, &curvature, &history)?;
        }

        if is_fresh && is_trusted && curvature.detail() == Detail::Full {
            // This close, the last step of Newton's method squares the error.
            goal = goal.max((100.0 * goal).min(1e-4));
        }
        // What the history has learnt can understate the rest, so the curvature has a say alone.
        let promised_afresh = || {
            Step::new(context, &at, l1, &curvature, &History::default())
                .map(|it| it.decrement.abs())
        };
        if step.decrement.abs() <= goal
            && (history.pairs.is_empty() && history.stretch.is_none()
                || promised_afresh()? <= 10.0 * goal)
        {
            if is_trusted && step.decrement > 0.0 && curvature.detail() == Detail::Full {
                at.x = step.taken(&at.x, 1.0, l1);
            }
            break Stop::Converged;
        }
        if outcome.iterations == limits.max_iterations {
            break Stop::OutOfIterations;
        }
        outcome.iterations += 1;
        let (next, tries) =
            if step.decrement > 0.0 { step.search(context, objective, &at)? } else { (None, 0) };
        spent += tries;
        match next {
            Some(next) if next.value < at.value || step.decrement < earlier => {
                let keep = if method == Method::Adaptive { MEMORY } else { 0 };
                history.push(&at, &next, l1, &curvature, keep);
                (at, earlier, is_fresh, is_trusted) = (next, step.decrement, false, tries == 1);
            }
            _ if promised_afresh()? <= 1e-11 * size => break Stop::Converged,
            _ => {
                let mut detail = detail;
                if is_fresh && history.pairs.is_empty() {
                    if curvature.detail() == Detail::Diagonal {
                        break Stop::Stalled;
                    }
                    (detail, wary_until) = (Detail::Diagonal, outcome.iterations + 10);
                }
                curvature = objective.curvature(context, &at.x, detail)?;
                (history, refreshed, is_fresh) = (History::default(), spent, true);
            }
        }
    };
    outcome.iterations = outcome.iterations.max(1);
    Ok(Minimum { x: at.x, outcome, curvature })
}
