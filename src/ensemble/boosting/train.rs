//! Runs the rounds of a fit, and decides when to stop.

use ndarray::{Array2, ArrayView1};

use super::custom::{self, CustomLoss, Tracker};
use super::gradients::Source;

use super::layout::Layout;
use super::model::Model;
use super::params::Params;
use super::round::{Rounds, Sharing, diverged};
use super::scores::Scored;
use crate::data::samples::Samples;
use crate::error::{Result, ensure};
use crate::loss::{Link, Loss};
use crate::math::quantile::weighted_quantile;
use crate::runtime::{Context, Pacer, reserve_memory};
use crate::tree::TreeSet;

/// What to learn from.
pub struct Task<'a> {
    pub training: &'a Samples<'a>,
    pub validation: Option<&'a Samples<'a>>,
    /// Each column's number of levels, zero if it is numeric.
    pub levels: &'a [u32],
    pub custom_loss: Option<&'a dyn CustomLoss>,
    /// A model to add rounds to.
    pub earlier: Option<&'a Model>,
}

impl<'a> Task<'a> {
    pub fn new(training: &'a Samples<'a>, levels: &'a [u32]) -> Self {
        Self { training, validation: None, levels, custom_loss: None, earlier: None }
    }

    fn check(&self, context: &Context, params: &Params) -> Result<()> {
        let (loss, n_rows) = (params.loss, self.training.count());
        for samples in [self.training].into_iter().chain(self.validation) {
            samples.table.check(context, self.levels.len())?;
        }
        ensure!(
            self.earlier.is_none_or(
                |model| model.link == loss.link() && model.baseline.len() == loss.outputs()
            ),
            Invalid,
            "warm_start cannot continue a model that was fitted with another kind of loss."
        );
        let outputs = loss.outputs() as f64;
        let workspaces = outputs.min(context.threads() as f64) * 32.0 * n_rows as f64;
        let bins = (2.0 * n_rows as f64 * self.levels.len() as f64)
            .min(24.0 * self.training.table.size() as f64);
        let leaves = params.max_leaves.min(n_rows / params.min_samples_leaf).max(1) as f64;
        let rounds = if params.early_stopping.is_some() { 1.0 } else { params.rounds as f64 };
        let scores =
            8.0 * outputs * n_rows as f64 * if self.custom_loss.is_some() { 8.0 } else { 1.0 };
        reserve_memory(scores + bins + workspaces + 64.0 * leaves * rounds * outputs, || {
            format!(
                "Boosting {} rounds of {outputs} trees (one for each class) on {n_rows} rows",
                params.rounds
            )
        })
    }
}

/// One set of rows, and the means to tell its loss after each round.
struct Watched<'a> {
    scored: Scored<'a>,
    tracker: Option<Tracker>,
}

impl Watched<'_> {
    fn loss(&mut self, context: &Context, task: &Task, loss: Loss) -> Result<f64> {
        let value = match self.tracker.as_mut().zip(task.custom_loss) {
            Some((tracker, custom)) => tracker.advance(custom, &self.scored)?,
            None => self.scored.mean_loss(context, loss)?,
        };
        if value.is_finite() { Ok(value) } else { Err(diverged()) }
    }
}

pub fn train(context: &Context, params: &Params, task: &Task) -> Result<Model> {
    train_sharing(context, params, task, |layout| {
        Sharing::choose(context.threads(), task.training.count(), params.loss.outputs(), layout)
    })
}

fn train_sharing(
    context: &Context,
    params: &Params,
    task: &Task,
    choose: impl Fn(&Layout) -> Sharing,
) -> Result<Model> {
    task.check(context, params)?;
    let samples = task.training;
    let baseline = match (task.earlier, task.custom_loss) {
        (Some(model), _) => model.baseline.clone(),
        (None, Some(custom)) if params.loss.link() == Link::Identity => {
            vec![custom::baseline(custom, samples)?]
        }
        _ => starting_loss(params, samples).baseline(samples.targets, &samples.weights),
    };
    let mut trees = task.earlier.map_or(Vec::new(), |model| model.trees.trees().to_vec());
    let mut train_loss = task.earlier.map_or(Vec::new(), |model| model.train_loss.clone());
    let mut validation_loss =
        task.earlier.map_or(Vec::new(), |model| model.validation_loss.clone());

    let mut layout = Layout::new(context, samples, task.levels, params)?;
    let sharing = choose(&layout);
    if sharing == Sharing::Features {
        layout.pack(context.threads());
    }
    let watch = |samples, losses: &[f64]| -> Result<Watched> {
        let scored = start_scores(context, task, &baseline, samples, |start| {
            Scored::new(context, &layout, samples, sharing.shards(), start)
        })?;
        let so_far = losses.last().copied().filter(|loss| loss.is_finite()).unwrap_or(0.0);
        let tracker =
            task.custom_loss.map(|custom| Tracker::new(custom, &scored, so_far)).transpose()?;
        Ok(Watched { scored, tracker })
    };
    let mut training = watch(samples, &train_loss)?;
    if let Some((tracker, custom)) = training.tracker.as_mut().zip(task.custom_loss) {
        tracker.measure_curvature(custom, samples)?;
    }
    let mut validation =
        task.validation.map(|samples| watch(samples, &validation_loss)).transpose()?;
    let rounds = Rounds::new(context, params, &layout, &training.scored, sharing)?;

    // Huber's reported loss keeps its first delta, so that rounds can be compared.
    let reported = starting_loss(params, samples);
    let losses = |training: &mut Watched, validation: Option<&mut Watched>| -> Result<_> {
        let held_out = validation.map(|it| it.loss(context, task, reported)).transpose()?;
        Ok((training.loss(context, task, reported)?, held_out))
    };
    let (mut on_training, held_out) = losses(&mut training, validation.as_mut())?;
    let mut pacer = Pacer::default();
    // The loss that decides when to stop, at its best, and the rounds that gave it.
    let mut best = (held_out.unwrap_or(on_training), train_loss.len());
    for round in train_loss.len()..params.rounds {
        context.report(round, params.rounds)?;
        let held_out;
        (on_training, held_out) = pacer.step(context, || {
            let source = match task.custom_loss.zip(training.tracker.as_ref()) {
                Some((custom, tracker)) => Source::Given(custom, tracker),
                None => Source::Loss(with_delta(params, samples, || training.scored.in_order())),
            };
            let held_out = validation.as_mut().map(|it| &mut it.scored);
            trees.extend(rounds.run(round, source, on_training, &mut training.scored, held_out)?);
            losses(&mut training, validation.as_mut())
        })?;
        train_loss.push(on_training);
        validation_loss.push(held_out.unwrap_or(f64::NAN));
        let loss = held_out.unwrap_or(on_training);
        match params.early_stopping {
            Some(rule) if round > 0 && loss >= best.0 - rule.tolerance * best.0.abs() => {
                if round + 1 - best.1 >= rule.patience {
                    break;
                }
            }
            _ => best = (loss, round + 1),
        }
    }
    context.report(train_loss.len(), train_loss.len())?;
    trees.truncate(best.1 * baseline.len());
    train_loss.truncate(best.1);
    validation_loss.truncate(best.1);
    let trees = TreeSet::new(task.levels.to_vec(), 1, trees);
    trees.validate().map_err(|_| diverged())?;
    Ok(Model { link: params.loss.link(), baseline, trees, train_loss, validation_loss })
}

/// Hands `use_scores` the raw predictions, before any new round, for the samples' whole table.
fn start_scores<T>(
    context: &Context,
    task: &Task,
    baseline: &[f64],
    samples: &Samples,
    use_scores: impl FnOnce(ndarray::ArrayView2<f64>) -> Result<T>,
) -> Result<T> {
    if let Some(model) = task.earlier {
        return use_scores(model.raw(context, samples.table)?.view());
    }
    let (row, shape) = (ArrayView1::from(baseline), (samples.table.n_rows(), baseline.len()));
    use_scores(row.broadcast(shape).expect("the widths match"))
}

/// The loss before any tree, when Huber's residuals are those from the median.
fn starting_loss(params: &Params, samples: &Samples) -> Loss {
    with_delta(params, samples, || {
        let median = Loss::Absolute.baseline(samples.targets, &samples.weights)[0];
        Array2::from_elem((samples.count(), 1), median)
    })
}

/// The loss, with Huber's delta set to a quantile of the residuals from `scores`.
/// Rows that are fitted exactly do not count, or a mostly constant target would give zero.
fn with_delta(params: &Params, samples: &Samples, scores: impl FnOnce() -> Array2<f64>) -> Loss {
    let Loss::Huber { .. } = params.loss else { return params.loss };
    let sizes = samples.targets.iter().zip(scores()).map(|(target, score)| (target - score).abs());
    let mut sizes = samples.weights.attach(sizes);
    sizes.retain(|size| size.0 > 0.0);
    Loss::Huber { delta: weighted_quantile(&mut sizes, params.huber_level) }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::table::{Table, Values};
    use crate::runtime::random::stream;
    use crate::storage::to_bytes;

    const N_ROWS: usize = 3500;

    /// Numbers with gaps, categories of 6 and 400 levels, and 40 columns that are mostly zero.
    fn mixed_table() -> (Array2<f64>, Vec<u32>, Vec<f64>) {
        let random = &mut stream(1, &[]);
        let levels: Vec<u32> = [0, 0, 6, 400].into_iter().chain([0; 40]).collect();
        let data = Array2::from_shape_fn((N_ROWS, levels.len()), |(_, column)| match column {
            0..4 if random.random_bool(0.1) => f64::NAN,
            2 | 3 => f64::from(random.random_range(0..levels[column])),
            4.. if random.random_bool(0.95) => 0.0,
            _ => random.random_range(-1.0..1.0),
        });
        let signal = |row: ArrayView1<f64>| {
            row[0].max(-0.5)
                + (row[2] % 2.0).max(0.0)
                + (row[3] % 3.0).max(0.0)
                + 3.0 * row[7].abs()
        };
        let targets =
            data.rows().into_iter().map(|row| signal(row).clamp(0.0, 2.9).floor()).collect();
        (data, levels, targets)
    }

    #[test]
    fn every_way_of_sharing_gives_the_same_bytes_and_the_predictions_it_trained_on() {
        let (data, levels, targets) = mixed_table();
        let table = Table::Dense(Values::F64(data.view()));
        let weights: Vec<f64> = (0..N_ROWS).map(|row| 0.3 + (row % 7) as f64).collect();
        for (loss, weights) in [
            (Loss::Squared, None),
            (Loss::Softmax { classes: 3 }, Some(&weights[..])),
            (Loss::Quantile { level: 0.7 }, Some(&weights[..])),
        ] {
            let samples = Samples::new(&table, None, &targets, weights).unwrap();
            let params =
                Params { rounds: 4, subsample: 0.8, max_features: 30, ..Params::new(loss) };
            let task = Task { validation: Some(&samples), ..Task::new(&samples, &levels) };
            let fit = |threads, sharing| {
                train_sharing(&Context::new(threads), &params, &task, |_| sharing).unwrap()
            };
            let model = fit(1, Sharing::Rows(1));
            for sharing in [Sharing::Rows(2), Sharing::Rows(3), Sharing::Features, Sharing::Outputs]
            {
                assert!(to_bytes(&fit(3, sharing)) == to_bytes(&model), "{loss:?} {sharing:?}");
            }
            assert_eq!(model.train_loss, model.validation_loss);
            assert!(
                [0, 2, 3, 7].iter().all(|&column| model.importances()[column] > 0.0),
                "{loss:?}"
            );

            let context = Context::new(1);
            let layout = Layout::new(&context, &samples, &levels, &params).unwrap();
            let raw = model.raw(&context, &table).unwrap();
            let mut predicted = Scored::new(&context, &layout, &samples, 1, raw.view()).unwrap();
            assert_eq!(predicted.mean_loss(&context, loss).unwrap(), model.train_loss[3]);
        }
    }
}
