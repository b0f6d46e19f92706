//! Baum-Welch, from one or more starts.

use super::covariance::{Floor, Shape};
use super::seeding::cluster_means;
use super::{Categorical, Emissions, Gaussian, Hmm, Observations, Parameters, Seen, reestimate};
use crate::data::shard::Merge;
use crate::error::{Result, ensure};
use crate::math::vector::{Aligned, dot, padded};
use crate::optim::{Limits, Stop};
use crate::runtime::random::stream;
use crate::runtime::{Context, reserve_memory};
use crate::sequence::lattice::Lattice;
use crate::storage::Stored;

/// One group of parameters.
#[derive(Clone, Default)]
pub struct Part {
    /// The values to start from, if they are not to be chosen.
    pub given: Option<Vec<f64>>,
    pub is_fixed: bool,
    /// What a Dirichlet prior adds to each count, or nothing.
    pub added: Vec<f64>,
}

#[derive(Clone)]
pub enum Family {
    Categorical { n_symbols: usize, probabilities: Part },
    Gaussian { shape: Shape, floor: f64, means: Part, covariances: Part },
}

#[derive(Clone)]
pub struct Params {
    pub n_states: usize,
    pub start: Part,
    pub transitions: Part,
    pub family: Family,
    pub n_starts: usize,
    pub seed: u64,
    /// The tolerance is the least gain in log likelihood that is worth another round.
    pub limits: Limits,
}

pub struct Fit {
    pub model: Hmm,
    /// The log likelihood before each round.
    pub history: Vec<f64>,
    pub stop: Stop,
}

/// What the emissions need to know of the data.
enum Survey {
    /// How often each symbol occurs, or its prior makes up for that.
    Counts(Vec<f64>),
    Floor(Floor),
}

struct Trainer<'a> {
    data: &'a Observations<'a>,
    params: &'a Params,
    survey: Survey,
    /// Whether every state is known somewhere, so that the states need not start apart.
    is_guided: bool,
}

fn count_symbols(data: &Observations, n_symbols: usize, added: &[f64]) -> Vec<f64> {
    let mut counts = vec![0.0; n_symbols];
    data.all().iter().filter(|it| !it.is_nan()).for_each(|&it| counts[it as usize] += 1.0);
    added.iter().enumerate().for_each(|(at, added)| counts[at % n_symbols] += added.max(0.0));
    counts
}

/// Whether a symbol is followed by itself more often than by chance.
fn has_runs(data: &Observations, counts: &[f64]) -> bool {
    let repeats = data.all().windows(2).filter(|it| it[0] == it[1]).count() as f64;
    repeats * counts.iter().sum::<f64>() > dot(counts, counts)
}

impl Trainer<'_> {
    fn initial(&self, context: &Context, attempt: usize) -> Result<Hmm> {
        let Params { n_states, ref start, ref transitions, ref family, seed, .. } = *self.params;
        let random = &mut stream(seed, &[attempt as u64]);
        let is_alike = self.is_guided && attempt == 0;
        let emissions = match (family, &self.survey) {
            (Family::Categorical { probabilities, .. }, Survey::Counts(counts)) => {
                Emissions::Categorical(match probabilities.given.clone() {
                    Some(probabilities) => Categorical { n_symbols: counts.len(), probabilities },
                    None => Categorical::near(counts, n_states, (!is_alike).then_some(random)),
                })
            }
            (Family::Gaussian { shape, means, covariances, .. }, Survey::Floor(floor)) => {
                let widest = || floor.widest(*shape).repeat(n_states);
                Emissions::Gaussian(Gaussian {
                    n_columns: self.data.n_columns,
                    means: match means.given.clone() {
                        Some(means) => means,
                        None if is_alike => floor.means.repeat(n_states),
                        None => cluster_means(context, (self.data, floor), n_states, random)?,
                    },
                    is_full: shape.is_full(),
                    covariances: covariances.given.clone().unwrap_or_else(widest),
                })
            }
            _ => unreachable!("the survey is made for the family"),
        };
        // Uniform transitions are near a saddle, which symbols that come in runs are slow to leave.
        let is_sticky = matches!(&self.survey, Survey::Counts(counts)
            if !is_alike && has_runs(self.data, counts) == attempt.is_multiple_of(2));
        let (stay, share) = (if is_sticky { 0.3 } else { 0.0 }, 1.0 / n_states as f64);
        let link =
            |at: usize| (1.0 - stay) * share + stay * f64::from(at.is_multiple_of(n_states + 1));
        let links = || (0..n_states * n_states).map(link).collect();
        let start = start.given.clone().unwrap_or_else(|| vec![share; n_states]);
        let transitions = transitions.given.clone().unwrap_or_else(links);
        let parameters = Parameters { start, transitions, emissions };
        let is_valid = parameters.start.len() == n_states && parameters.validate().is_ok();
        ensure!(is_valid, Invalid, "The starting parameters do not match the states and X.");
        Hmm::new(context, parameters)
    }

    fn with_lattice<T>(&self, model: &Hmm, work: impl FnOnce(Lattice) -> T) -> T {
        let scores = &Seen(model, self.data);
        work(Lattice { chain: &model.chain, sequences: &self.data.sequences, scores })
    }

    /// The model's log likelihood, and the next parameters.
    fn round(&self, context: &Context, model: &Hmm) -> Result<(f64, Parameters)> {
        let (params, density, mut next) = (self.params, &model.density, model.parameters.clone());
        let (totals, tallies) = self.with_lattice(model, |lattice| {
            let plan = lattice.plan(density.tally_size());
            let mut tallies = vec![Aligned::default(); plan.n_shards()];
            let totals = lattice.smooth(context, &plan, &mut tallies, |sums, steps, marginals| {
                if sums.is_empty() {
                    *sums = Aligned::zeros(density.tally_size());
                }
                density.tally(self.data.rows(steps), marginals, sums);
            });
            totals.map(|totals| (totals, tallies))
        })?;
        let mut tallies = tallies.into_iter();
        let mut sums = tallies.next().expect("there is a step, and so a shard");
        tallies.for_each(|it| sums.merge(it));

        let (n_states, width) = (params.n_states, model.chain.width);
        for (part, rows, counts) in [
            (&params.start, &mut next.start, &totals.starts),
            (&params.transitions, &mut next.transitions, &totals.pairs),
        ] {
            for (state, row) in rows.chunks_mut(n_states).enumerate().filter(|_| !part.is_fixed) {
                let added = part.added.get(state * n_states..).unwrap_or_default();
                reestimate(row, counts[state * width..][..n_states].iter().copied(), added);
            }
        }
        match (&mut next.emissions, &params.family, &self.survey) {
            (
                Emissions::Categorical(it),
                Family::Categorical { probabilities, .. },
                Survey::Counts(counts),
            ) if !probabilities.is_fixed => {
                it.reestimate(&sums, &probabilities.added, counts);
            }
            (
                Emissions::Gaussian(it),
                Family::Gaussian { shape, means, covariances, .. },
                Survey::Floor(floor),
            ) => {
                let covariances = (!covariances.is_fixed).then_some((*shape, floor));
                it.reestimate(context, &sums, !means.is_fixed, covariances)?;
            }
            _ => (),
        }
        Ok((totals.log_partition, next))
    }

    fn run(&self, context: &Context, attempt: usize) -> Result<Fit> {
        let Params { limits, n_starts, ref start, ref transitions, ref family, .. } = *self.params;
        // A prior trades likelihood for its own density, so a fall is then no sign of the end.
        let has_prior = !(start.added.is_empty() && transitions.added.is_empty())
            || matches!(family, Family::Categorical { probabilities, .. } if !probabilities.added.is_empty());
        let (mut model, mut history) = (self.initial(context, attempt)?, Vec::<f64>::new());
        let all =
            Limits { max_iterations: limits.max_iterations.saturating_mul(n_starts), ..limits };
        for round in 0..limits.max_iterations {
            all.begin(
                context,
                attempt.saturating_mul(limits.max_iterations).saturating_add(round),
            )?;
            let (likelihood, next) = self.round(context, &model)?;
            let gain = history.last().map_or(f64::INFINITY, |earlier| likelihood - earlier);
            history.push(likelihood);
            model = Hmm::new(context, next)?;
            if if has_prior { gain.abs() } else { gain } < limits.tolerance {
                return Ok(Fit { model, history, stop: Stop::Converged });
            }
        }
        Ok(Fit { model, history, stop: Stop::OutOfIterations })
    }
}

/// The most likely of the fits from each start.
pub fn fit(context: &Context, data: &Observations, params: &Params) -> Result<Fit> {
    let (n_states, n_steps, states) = (params.n_states, data.sequences.n_steps(), data.states);
    let is_matched = states.iter().all(|&it| i64::from(it) < n_states as i64)
        && (states.is_empty() || states.len() == n_steps);
    ensure!(is_matched, Invalid, "The known states do not match the steps and the model.");
    let has_values = data.all().iter().any(|it| !it.is_nan());
    ensure!(has_values, Invalid, "Every value of X is missing, so there is nothing to learn.");
    let mut is_known = vec![false; n_states];
    states.iter().filter(|&&it| it >= 0).for_each(|&it| is_known[it as usize] = true);
    let mut params = params.clone();
    let survey = match &params.family {
        Family::Categorical { n_symbols, probabilities } => {
            let n_symbols = Categorical::size(data, n_states, Some(*n_symbols))?;
            Survey::Counts(count_symbols(data, n_symbols, &probabilities.added))
        }
        &Family::Gaussian { shape, floor, .. } => {
            let size = (data.n_columns as f64).powi(if shape.is_full() { 2 } else { 1 });
            reserve_memory(100.0 * padded(n_states) as f64 * size, || {
                format!(
                    "Fitting the covariances of {n_states} states in {} columns",
                    data.n_columns
                )
            })?;
            Survey::Floor(Floor::new(data, shape, floor))
        }
    };
    // The likelihood could fall from a start below the floor.
    if let (Family::Gaussian { shape, covariances, .. }, Survey::Floor(floor)) =
        (&mut params.family, &survey)
        && let (Some(given), false) = (&mut covariances.given, covariances.is_fixed)
    {
        let mut states = given.chunks_exact_mut(floor.widest(*shape).len());
        states.try_for_each(|it| floor.raise(context, *shape, it))?;
    }
    let trainer = Trainer { data, params: &params, survey, is_guided: !is_known.contains(&false) };
    if params.n_starts <= 1 {
        return trainer.run(context, 0);
    }
    let mut best: Option<(f64, Fit)> = None;
    // Threads take a start each, unless the rounds are long enough to share or are being reported.
    let batch = if n_steps < 50_000 && !params.limits.reports { context.threads() } else { 1 };
    for first in (0..params.n_starts).step_by(batch) {
        let fits = context.map(first..params.n_starts.min(first + batch), 1 << 30, |attempt| {
            let fit = trainer.run(context, attempt)?;
            Ok((trainer.with_lattice(&fit.model, |it| it.log_partition(context))?, fit))
        })?;
        best = best.into_iter().chain(fits).reduce(|a, b| if b.0 > a.0 { b } else { a });
    }
    Ok(best.expect("there is a start").1)
}
