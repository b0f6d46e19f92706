//! Runs the rounds of a fit, and decides when to stop.

use ndarray::{Array2, Axis};

use super::binned::Binner;
use super::custom::{self, CustomLoss, Tracker};
use super::gradients::Source;
use super::layout::Layout;
use super::model::Model;
use super::params::Params;
use super::round::{Rounds, Sharing, diverged};
use super::scores::{Binned, Scored};
use crate::data::peers::Peers;
use crate::data::samples::{Labels, Samples};
use crate::error::{Result, ensure};
use crate::loss::{Link, Loss};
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
        let bins = (2.0 * n_rows as f64 * self.levels.len() as f64)
            .min(24.0 * self.training.table.size() as f64);
        reserve(context, params, (n_rows, bins), self.custom_loss.is_some())
    }

    fn bin(
        &self,
        context: &Context,
        samples: &'a Samples,
        layout: &Layout,
        n_shards: usize,
    ) -> Result<Binned<'a>> {
        let scores = self.earlier.map(|model| model.raw(context, samples.table)).transpose()?;
        let rows = || (0..samples.count()).map(|at| samples.rows.get(at)).collect::<Vec<_>>();
        Ok(Binned {
            labels: samples.labels(),
            shards: Binner::whole(context, layout, samples, n_shards)?,
            scores: scores.map(|all| all.select(Axis(0), &rows())),
        })
    }
}

/// Refuses a fit that cannot fit beside the `bins` bytes that its rows take.
pub(super) fn reserve(
    context: &Context,
    params: &Params,
    (n_rows, bins): (usize, f64),
    is_custom: bool,
) -> Result<()> {
    let outputs = params.loss.outputs() as f64;
    let workspaces = outputs.min(context.threads() as f64) * 32.0 * n_rows as f64;
    let leaves = params.max_leaves.min(n_rows / params.min_samples_leaf).max(1) as f64;
    let rounds = if params.early_stopping.is_some() { 1.0 } else { params.rounds as f64 };
    let scores = 8.0 * outputs * n_rows as f64 * if is_custom { 8.0 } else { 1.0 };
    reserve_memory(scores + bins + workspaces + 64.0 * leaves * rounds * outputs, || {
        format!(
            "Boosting {} rounds of {outputs} trees (one for each class) on {n_rows} rows",
            params.rounds
        )
    })
}

/// One set of rows, and the means to tell its loss after each round.
struct Watched<'a> {
    scored: Scored<'a>,
    tracker: Option<Tracker>,
}

impl Watched<'_> {
    fn loss(
        &mut self,
        context: &Context,
        custom: Option<&dyn CustomLoss>,
        loss: Loss,
    ) -> Result<f64> {
        match self.tracker.as_mut().zip(custom) {
            Some((tracker, custom)) => tracker.advance(custom, &self.scored),
            None => self.scored.mean_loss(context, loss),
        }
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
    let Task { levels, custom_loss, earlier, .. } = *task;
    let mut layout = Layout::new(context, task.training, levels, params)?;
    let sharing = choose(&layout);
    sharing.arrange(context, &mut layout);
    let bin = |samples| task.bin(context, samples, &layout, sharing.shards());
    let (mut training, validation) = (bin(task.training)?, task.validation.map(bin).transpose()?);
    training.add_panels(context, &layout, false)?;
    Prepared { layout: &layout, sharing, levels, custom_loss, earlier, peers: Peers::ALONE }
        .boost(context, params, training, validation)
}

/// A fit whose bins are settled.
pub(super) struct Prepared<'a> {
    pub layout: &'a Layout,
    pub sharing: Sharing,
    pub levels: &'a [u32],
    /// Only for a fit without peers.
    pub custom_loss: Option<&'a dyn CustomLoss>,
    pub earlier: Option<&'a Model>,
    pub peers: Peers<'a>,
}

impl Prepared<'_> {
    fn watch<'a>(&self, scored: Scored<'a>, losses: &[f64]) -> Result<Watched<'a>> {
        let so_far = losses.last().copied().filter(|loss| loss.is_finite()).unwrap_or(0.0);
        let tracker =
            self.custom_loss.map(|custom| Tracker::new(custom, &scored, so_far)).transpose()?;
        Ok(Watched { scored, tracker })
    }

    pub fn boost(
        &self,
        context: &Context,
        params: &Params,
        mut training: Binned,
        mut validation: Option<Binned>,
    ) -> Result<Model> {
        let labels = &training.labels;
        // Huber's reported loss keeps its first delta, so that rounds can be compared.
        let reported = self.starting_loss(context, params, labels)?;
        let baseline = match (self.earlier, self.custom_loss) {
            (Some(model), _) => model.baseline.clone(),
            (None, Some(custom)) if params.loss.link() == Link::Identity => {
                vec![custom::baseline(custom, labels)?]
            }
            _ => reported.baseline_among(self.peers, labels.targets, &labels.weights)?,
        };
        let mut trees = self.earlier.map_or(Vec::new(), |model| model.trees.trees().to_vec());
        let mut train_loss = self.earlier.map_or(Vec::new(), |model| model.train_loss.clone());
        let mut validation_loss =
            self.earlier.map_or(Vec::new(), |model| model.validation_loss.clone());

        let mut training =
            self.watch(Scored::new(context, &mut training, &baseline)?, &train_loss)?;
        let labels = training.scored.labels;
        if let Some((tracker, custom)) = training.tracker.as_mut().zip(self.custom_loss) {
            tracker.measure_curvature(custom, labels)?;
        }
        let watch = |rows| self.watch(Scored::new(context, rows, &baseline)?, &validation_loss);
        let mut validation = validation.as_mut().map(watch).transpose()?;
        let rounds = Rounds::new(context, params, self, &training.scored)?;

        let losses = |training: &mut Watched, validation: Option<&mut Watched>| -> Result<_> {
            let loss = |rows: &mut Watched| rows.loss(context, self.custom_loss, reported);
            let held_out = validation.map(loss).transpose()?;
            let both = self.peers.sum([loss(training)?, held_out.unwrap_or(0.0)])?;
            let are_finite = both.iter().all(|it| it.is_finite());
            are_finite.then(|| (both[0], held_out.map(|_| both[1]))).ok_or_else(diverged)
        };
        let (mut on_training, held_out) = losses(&mut training, validation.as_mut())?;
        let mut pacer = Pacer::default();
        // The loss that decides when to stop, at its best, and the rounds that gave it.
        let mut best = (held_out.unwrap_or(on_training), train_loss.len());
        for round in train_loss.len()..params.rounds {
            context.report(round, params.rounds)?;
            let held_out;
            (on_training, held_out) = pacer.step(context, || {
                let source = match self.custom_loss.zip(training.tracker.as_ref()) {
                    Some((custom, tracker)) => Source::Given(custom, tracker),
                    None => Source::Loss(
                        self.with_delta(context, params, labels, || training.scored.in_order())?,
                    ),
                };
                let held_out = validation.as_mut().map(|it| &mut it.scored);
                trees.extend(rounds.run(
                    round,
                    source,
                    on_training,
                    &mut training.scored,
                    held_out,
                )?);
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
        let trees = TreeSet::new(self.levels.to_vec(), 1, trees);
        trees.validate().map_err(|_| diverged())?;
        Ok(Model { link: params.loss.link(), baseline, trees, train_loss, validation_loss })
    }

    /// The loss before any tree, when Huber's residuals are those from the median.
    fn starting_loss(&self, context: &Context, params: &Params, labels: &Labels) -> Result<Loss> {
        let Loss::Huber { .. } = params.loss else { return Ok(params.loss) };
        let median = Loss::Absolute.baseline_among(self.peers, labels.targets, &labels.weights)?[0];
        self.with_delta(context, params, labels, || Array2::from_elem((labels.count(), 1), median))
    }

    /// The loss, with Huber's delta set to a quantile of the residuals from `scores`.
    /// Rows that are fitted exactly do not count, or a mostly constant target would give zero.
    fn with_delta(
        &self,
        context: &Context,
        params: &Params,
        labels: &Labels,
        scores: impl FnOnce() -> Array2<f64>,
    ) -> Result<Loss> {
        let Loss::Huber { .. } = params.loss else { return Ok(params.loss) };
        let sizes =
            labels.targets.iter().zip(scores()).map(|(target, score)| (target - score).abs());
        let mut sizes = labels.weights.attach(sizes);
        sizes.retain(|size| size.0 > 0.0);
        Ok(Loss::Huber {
            delta: self.peers.quantiles(context, &mut [sizes], params.huber_level)?[0],
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayView1;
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
            let task = Task { earlier: Some(&model), ..task };
            let mut binned = task.bin(&context, &samples, &layout, 1).unwrap();
            let mut predicted = Scored::new(&context, &mut binned, &model.baseline).unwrap();
            assert_eq!(predicted.mean_loss(&context, loss).unwrap(), model.train_loss[3]);
        }
    }
}
