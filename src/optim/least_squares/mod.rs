//! Minimises a loss of nonlinear residuals within bounds.
//!
//! One loop judges steps by how much of the predicted gain they bring. Levenberg-Marquardt keeps
//! its region from step to step; a line search is the same loop with a region that starts endless.

mod linearised;
mod start;
mod step;
mod triangle;

pub use linearised::{Accuracy, BLOCK, Linearised, cost_of};
use step::Region;
pub use step::Rule;
pub use triangle::{Triangle, length};

use crate::error::Result;
use crate::loss::Loss;
use crate::runtime::Context;

pub trait Residuals {
    /// The loss at `x`, with its derivatives at least if it is no more than `bar`.
    fn evaluate(
        &mut self,
        context: &Context,
        loss: Loss,
        x: &[f64],
        bar: f64,
    ) -> Result<Linearised>;
    /// Asks that derivatives no longer be rough.
    fn sharpen(&mut self) {}
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub rule: Rule,
    pub loss: Loss,
    /// The lowest and highest value of each variable. Equal ones hold it fixed.
    pub bounds: Vec<(f64, f64)>,
    /// It ends when the best step would lower the cost by less than this share.
    pub cost_tolerance: f64,
    /// It ends when that step would move each variable by less than this share.
    pub step_tolerance: f64,
    pub max_evaluations: usize,
}

impl Settings {
    pub fn is_fixed(&self, variable: usize) -> bool {
        self.bounds[variable].0 == self.bounds[variable].1
    }
}

/// The first three are success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    SmallGain,
    SmallStep,
    Rounding,
    /// No step helps, though the derivatives say that one should.
    Stalled,
    OutOfEvaluations,
    Singular,
    NotFinite,
    /// Given by callers that know of too few residuals to start.
    TooFewRows,
}

pub struct Solution {
    pub x: Vec<f64>,
    pub model: Linearised,
    pub reason: Reason,
    /// At the start, and after each step.
    pub costs: Vec<f64>,
    pub evaluations: usize,
}

struct Search<'a, P> {
    context: &'a Context<'a>,
    problem: &'a mut P,
    settings: &'a Settings,
    here: Solution,
    region: Region,
    /// The lengths of the derivatives' columns here, and the greatest that each has had.
    lengths: Vec<f64>,
    longest: Vec<f64>,
    /// What the best step promised before the last one.
    last_gain: f64,
    /// The share of that which the best step promised after it.
    rate: f64,
    /// Which variables a bound held back in the last step.
    were_held: Vec<bool>,
    vetoes_left: usize,
    /// How many more steps may be taken that the cost cannot judge.
    polishes_left: usize,
}

impl<P: Residuals> Search<'_, P> {
    fn evaluate(&mut self, x: &[f64], bar: f64) -> Result<Linearised> {
        self.here.evaluations += 1;
        self.problem.evaluate(self.context, self.settings.loss, x, bar)
    }

    /// Forgets what earlier steps taught about scales and the region.
    fn restart(&mut self) {
        self.lengths = self.here.model.triangle.column_lengths();
        self.region.scales = self.lengths.clone();
        let residual = self.here.model.squared_slopes.sqrt();
        // A step may change the model by as much as the variables contribute to it.
        self.region.radius = self.region.length(&self.here.x).max(1e-11 * residual);
        self.last_gain = f64::INFINITY;
    }

    /// The size of the terms that cancel to make the residuals.
    fn magnitude(&self) -> f64 {
        let terms = self.here.x.iter().zip(&self.lengths).map(|(x, length)| x * length);
        length(terms) + self.here.model.squared_targets.sqrt()
    }

    /// How far rounding may move the cost.
    fn noise(&self) -> f64 {
        let model = &self.here.model;
        let error = 4.0 * model.accuracy.rounding * self.magnitude();
        error * (model.squared_slopes.sqrt() + error) + 1e-14 * model.cost
    }

    fn reduced(&self, pins: &[Option<f64>]) -> Result<Triangle> {
        let model = &self.here.model;
        model.triangle.reduced(self.context, pins, |j| model.accuracy.dependence * self.lengths[j])
    }

    /// The next point to try, and which variables a bound held back. Such a variable is pinned, and
    /// the others are solved for again. It stops short the first time, since a model often
    /// degenerates on a bound.
    fn propose(&self, free: &Triangle, pins: &[Option<f64>]) -> Result<(Vec<f64>, Vec<bool>)> {
        let (x, rule) = (&self.here.x, self.settings.rule);
        let (mut target, mut held) = (x.clone(), vec![false; x.len()]);
        let mut step = self.region.step(self.context, rule, free)?;
        loop {
            let mut is_inside = true;
            for (j, &(low, high)) in self.settings.bounds.iter().enumerate() {
                if !held[j] {
                    target[j] = x[j] + step[j];
                    if target[j] < low || target[j] > high {
                        let bound = target[j].clamp(low, high);
                        target[j] =
                            if self.were_held[j] { bound } else { bound + 0.1 * (x[j] - bound) };
                        (held[j], is_inside) = (true, false);
                    }
                }
            }
            if is_inside {
                return Ok((target, held));
            }
            let pin = |j: usize| if held[j] { Some(target[j] - x[j]) } else { pins[j] };
            let rest = self.reduced(&(0..x.len()).map(pin).collect::<Vec<_>>())?;
            step = self.region.step(self.context, rule, &rest)?;
        }
    }

    /// Whether a point that no step improves is a minimum all the same: the gradient vanishes, or
    /// what remains to gain is within a standard error, as at a kink, or the fit is exact.
    fn verdict(&self, free: &Triangle) -> Reason {
        let model = &self.here.model;
        let (residual, spare) =
            (model.squared_slopes.sqrt(), model.count.saturating_sub(free.size()));
        let is_level = free
            .gradient()
            .iter()
            .zip(&self.longest)
            .all(|(it, scale)| it.abs() <= 1e-5 * scale * residual);
        let is_near = spare > 0 && free.gain() * (spare as f64).max(20.0) <= model.cost;
        let is_exact = residual <= 1e-7 * model.squared_targets.sqrt();
        if is_level || is_near || is_exact { Reason::Rounding } else { Reason::Stalled }
    }

    /// Whether to refuse a step that leaves a variable without effect, and so could never be undone.
    /// The minimum may really lie there, so only so many are refused.
    fn vetoes(&mut self, trial: &Linearised, lengths: &[f64]) -> bool {
        let fall = (trial.cost / self.here.model.cost).sqrt();
        let vetoes = self.vetoes_left > 0
            && lengths.iter().zip(&self.lengths).any(|(now, was)| *now < 1e-3 * fall * was);
        self.vetoes_left -= usize::from(vetoes);
        vetoes
    }

    /// Takes a last step, which is too short to change the derivatives.
    fn finish(&mut self, target: Vec<f64>, bar: f64) -> Result<Reason> {
        let cost = self.evaluate(&target, f64::NEG_INFINITY)?.cost;
        if cost <= bar {
            self.here.costs.push(cost);
            (self.here.x, self.here.model.cost) = (target, cost);
        }
        Ok(Reason::SmallGain)
    }

    /// Takes one step, or says why not.
    fn advance(&mut self) -> Result<Option<Reason>> {
        let (settings, cost, noise) = (self.settings, self.here.model.cost, self.noise());
        let each =
            self.here.x.iter().zip(self.here.model.triangle.gradient()).zip(&settings.bounds);
        let pins: Vec<Option<f64>> = each
            .map(|((&x, slope), &(low, high))| {
                (x == if slope > 0.0 { low } else { high }).then_some(0.0)
            })
            .collect();
        let free = self.reduced(&pins)?;
        let gain = free.gain();
        let mut moves = free.best_step().into_iter().zip(&self.here.x);
        if gain <= settings.cost_tolerance * cost {
            return Ok(Some(Reason::SmallGain));
        } else if moves.all(|(step, x)| step.abs() <= settings.step_tolerance * x.abs()) {
            return Ok(Some(Reason::SmallStep));
        } else if gain <= noise && (gain > 0.9 * self.last_gain || self.polishes_left == 0) {
            return Ok(Some(Reason::Rounding));
        } else if settings.rule == Rule::GaussNewton
            && pins.iter().enumerate().any(|(j, pin)| pin.is_none() && !free.has(j))
        {
            return Ok(Some(Reason::Singular));
        }
        if self.last_gain.is_finite() {
            self.rate = (gain / self.last_gain).min(1.0);
        }
        let is_last = gain <= 1e-12 * cost
            && 10.0 * self.rate * gain <= settings.cost_tolerance * cost
            && !self.here.model.accuracy.is_rough;
        if self.rate * gain <= 1e-12 * cost || gain <= noise {
            self.problem.sharpen();
        }
        if settings.rule != Rule::LevenbergMarquardt {
            (self.region.radius, self.region.scales) = (f64::INFINITY, self.lengths.clone());
        }
        // Below the noise the cost cannot judge a step, but the derivatives still show the way.
        let is_polishing = gain <= noise;
        self.polishes_left -= usize::from(is_polishing);
        for _ in 0..200 {
            if self.here.evaluations >= settings.max_evaluations {
                return Ok(Some(Reason::OutOfEvaluations));
            }
            let (target, held) = self.propose(&free, &pins)?;
            let step: Vec<f64> =
                target.iter().zip(&self.here.x).map(|(to, from)| to - from).collect();
            let (reach, predicted) =
                (self.region.length(&step), self.here.model.triangle.gain_of(&step));
            if reach == 0.0 {
                break;
            } else if predicted.is_nan() || predicted <= 0.0 {
                self.region.radius = 0.25 * self.region.radius.min(reach);
                continue;
            }
            let bar = if is_polishing {
                cost + noise
            } else {
                (cost - 1e-4 * predicted).min(cost.next_down())
            };
            if is_last && reach < 0.9 * self.region.radius && !held.contains(&true) {
                return self.finish(target, cost + noise).map(Some);
            }
            let trial = self.evaluate(&target, bar)?;
            let lengths = trial.triangle.column_lengths();
            let is_taken = trial.cost <= bar && trial.is_finite() && !self.vetoes(&trial, &lengths);
            let (ratio, is_whole) =
                ((cost - trial.cost) / predicted, reach < 0.9 * self.region.radius);
            if !is_taken || (ratio < 0.25 && !is_polishing) {
                // The least of a parabola through both costs, if the step had been undamped.
                let share =
                    if trial.is_finite() && ratio < 0.25 { 1.0 / (2.0 - ratio) } else { 0.0 };
                self.region.radius = share.clamp(0.1, 0.5) * self.region.radius.min(reach);
            } else if ratio > 0.75 || is_polishing {
                self.region.radius = self.region.radius.max(2.0 * reach);
            }
            if is_taken {
                let is_comparable = is_whole
                    && trial.accuracy == self.here.model.accuracy
                    && held == self.were_held;
                self.last_gain = if is_comparable { gain } else { f64::INFINITY };
                self.lengths = lengths;
                // Scales only grow, which keeps a parameter from running off to where it has no effect.
                for scales in [&mut self.region.scales, &mut self.longest] {
                    scales
                        .iter_mut()
                        .zip(&self.lengths)
                        .for_each(|(scale, &it)| *scale = scale.max(it));
                }
                self.here.costs.push(trial.cost);
                (self.here.x, self.here.model, self.were_held) = (target, trial, held);
                return Ok(None);
            } else if is_polishing || predicted <= 0.01 * noise {
                break;
            }
        }
        Ok(Some(if is_polishing { Reason::Rounding } else { self.verdict(&free) }))
    }

    fn run(&mut self) -> Result<Reason> {
        self.leave_singularity()?;
        self.here.costs.push(self.here.model.cost);
        if !self.here.model.is_finite() {
            return Ok(Reason::NotFinite);
        }
        self.find_amplitudes()?;
        self.restart();
        self.longest = self.lengths.clone();
        let mut restarted_at = self.here.model.cost;
        loop {
            self.context.check()?;
            let Some(reason) = self.advance()? else { continue };
            let is_stuck = matches!(reason, Reason::Rounding | Reason::Stalled);
            let has_outgrown =
                self.region.scales.iter().zip(&self.lengths).any(|(scale, it)| *scale > 1e3 * it);
            if self.here.model.accuracy.is_rough && reason != Reason::OutOfEvaluations {
                self.problem.sharpen();
                let model = self.evaluate(&self.here.x.clone(), f64::INFINITY)?;
                if !model.is_finite() {
                    return Ok(reason);
                }
                self.here.model = model;
            } else if !(is_stuck && has_outgrown && self.here.model.cost < 0.99 * restarted_at
                || self.leave_saddle()?)
            {
                return Ok(reason);
            }
            self.restart();
            restarted_at = self.here.model.cost;
        }
    }
}

/// `start` must be within the bounds.
pub fn minimise(
    context: &Context,
    problem: &mut impl Residuals,
    start: &[f64],
    settings: &Settings,
) -> Result<Solution> {
    let model = problem.evaluate(context, settings.loss, start, f64::INFINITY)?;
    let here = Solution {
        x: start.to_vec(),
        model,
        reason: Reason::NotFinite,
        costs: Vec::new(),
        evaluations: 1,
    };
    let ((region, lengths, longest), were_held) = (Default::default(), vec![false; start.len()]);
    let mut search = Search {
        context,
        problem,
        settings,
        here,
        region,
        lengths,
        longest,
        last_gain: f64::INFINITY,
        rate: 1.0,
        were_held,
        vetoes_left: 20,
        polishes_left: 60,
    };
    search.here.reason = search.run()?;
    Ok(search.here)
}
