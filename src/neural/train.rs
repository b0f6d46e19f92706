//! A whole fit: standardising, pretraining, epochs and when to stop.

use ndarray::ArrayView2;

use super::descent::{Descent, Learner};
use super::inputs::{Inputs, Scaling, Standards};
use super::layers::{Activation, Network};
use super::model::Mlp;
use super::pass::{Batch, Dropout, Lesson, STRETCH, Targets, assess, stride};
use super::whole;
use crate::data::design::is_sparse;
use crate::data::samples::Samples;
use crate::data::stream::Stream;
use crate::data::table::{Rows, Table, Values};
use crate::error::{Error, Result, ensure};
use crate::loss::Loss;
use crate::optim::momentum::Rule;
use crate::optim::{Limits, Outcome, Stop};
use crate::prepare::survey::survey;
use crate::runtime::{Context, random, reserve_memory};

const PRETRAINING_EPOCHS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub enum Solver {
    Steps(Rule),
    Lbfgs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Schedule {
    Constant,
    /// Over this power of the rows seen.
    Falling(f64),
    /// Cut to a fifth whenever patience runs out.
    Adaptive,
}

#[derive(Clone, Debug)]
pub struct Params {
    pub hidden: Vec<usize>,
    pub activation: Activation,
    /// Zero for regression.
    pub n_classes: usize,
    pub solver: Solver,
    pub rate: f64,
    pub schedule: Schedule,
    pub alpha: f64,
    pub dropout: f32,
    pub batch_size: usize,
    pub shuffles: bool,
    pub pretrains: bool,
    /// How many epochs may pass without a gain of the tolerance.
    pub patience: usize,
    pub limits: Limits,
    pub seed: u64,
}

/// A figure for each epoch.
#[derive(Default)]
pub struct History {
    pub losses: Vec<f64>,
    pub validation_losses: Vec<f64>,
    /// Accuracy or R².
    pub validation_scores: Vec<f64>,
    /// For each hidden layer, the loss of its autoencoder.
    pub pretraining: Vec<Vec<f64>>,
    pub outcome: Outcome,
}

/// How rows become a lesson.
#[derive(Clone)]
struct Reading {
    loss: Loss,
    scalings: [Scaling; 2],
    /// The caller's weight that one stands for in it.
    mean_weight: f64,
}

impl Reading {
    fn mean_weight(samples: &Samples) -> f64 {
        samples.weights.total * samples.weights.unit / samples.count() as f64
    }
}

impl Lesson {
    fn new(
        context: &Context,
        samples: &Samples,
        Reading { loss, scalings: [inputs, outputs], mean_weight }: &Reading,
    ) -> Result<Self> {
        let mut targets = samples.targets.to_vec();
        let scales = outputs.centres.iter().zip(&outputs.factors).cycle();
        targets
            .iter_mut()
            .zip(scales)
            .for_each(|(it, (centre, factor))| *it = (*it - centre) * factor);
        let weights = (0..samples.count())
            .map(|row| samples.weights.get(row) * samples.weights.unit / mean_weight)
            .collect();
        Ok(Self {
            inputs: inputs.read(context, samples.table, &samples.rows)?,
            targets: Targets::Given(*loss, targets),
            weights,
        })
    }

    /// How many losses a row has.
    pub(super) fn n_targets(&self, network: &Network) -> f64 {
        let is_one = matches!(self.targets, Targets::Given(loss, _) if loss != Loss::Squared);
        if is_one { 1.0 } else { network.last().outputs as f64 }
    }

    /// The mean loss of the best constant, if the targets are numbers.
    fn spread(&self) -> Option<f64> {
        let Targets::Given(Loss::Squared, targets) = &self.targets else { return None };
        let (count, n_rows) = (targets.len() / self.weights.len(), self.weights.len() as f64);
        let mean = |k: usize, of: &dyn Fn(f64) -> f64| {
            targets[k..]
                .iter()
                .step_by(count)
                .zip(&self.weights)
                .map(|(&it, weight)| weight * of(it))
                .sum::<f64>()
                / n_rows
        };
        Some(
            (0..count)
                .map(|k| (k, mean(k, &|it| it)))
                .map(|(k, centre)| 0.5 * mean(k, &|it| (it - centre).powi(2)))
                .sum(),
        )
    }
}

/// Starts each hidden layer as the encoder of an autoencoder of the layer below.
fn pretrain(
    context: &Context,
    network: &mut Network,
    lesson: &Lesson,
    params: &Params,
) -> Result<Vec<Vec<f64>>> {
    let Inputs::Dense(length, values) = &lesson.inputs else {
        return Err(Error::Invalid(
            "pretrain=True reconstructs every column, so it needs a dense X.".into(),
        ));
    };
    let mut lesson = Lesson {
        inputs: Inputs::Dense(*length, values.clone()),
        targets: Targets::Inputs,
        weights: lesson.weights.clone(),
    };
    let (rule, mut curves) = (Rule::Adam { decays: (0.9, 0.999), epsilon: 1e-8 }, Vec::new());
    for (at, layer) in network.layers.iter().enumerate().take(params.hidden.len()) {
        let (sizes, random) = (
            [layer.inputs, layer.outputs, layer.inputs],
            &mut random::stream(params.seed, &[3, at as u64]),
        );
        let mut coder = Learner::new(Network::random(&sizes, params.activation, random));
        let mut descent = Descent::new(&coder.network, &lesson, params, rule);
        curves.push(
            (0..PRETRAINING_EPOCHS)
                .map(|_| descent.epoch(context, &mut coder, params.rate))
                .collect::<Result<_>>()?,
        );
        network.parameters[layer.span()]
            .copy_from_slice(&coder.network.parameters[..layer.span().len()]);
        let (mut batch, mut codes) =
            (Batch::new(&coder.network, &lesson.inputs, STRETCH), Vec::new());
        for rows in (0..lesson.weights.len() as u32).collect::<Vec<_>>().chunks(STRETCH) {
            batch.run(context, &coder.network, (&lesson, rows), (0.0, Dropout::default()))?;
            batch.values[1]
                .chunks_exact(stride(layer.outputs))
                .take(rows.len())
                .for_each(|row| codes.extend_from_slice(&row[..=layer.outputs]));
        }
        lesson.inputs = Inputs::Dense(layer.outputs + 1, codes);
    }
    Ok(curves)
}

fn descend(
    context: &Context,
    learner: &mut Learner,
    (lesson, held): (&Lesson, Option<&Lesson>),
    (stream, reading): (Option<&dyn Stream>, &Reading),
    (params, rule): (&Params, Rule),
    history: &mut History,
) -> Result<()> {
    let (mut descent, limits) =
        (Descent::new(&learner.network, lesson, params, rule), params.limits);
    let (mut rate, mut idle, mut least_loss) = (params.rate, 0, f64::INFINITY);
    let (mut best, mut best_parameters) = ((f64::NEG_INFINITY, f64::NEG_INFINITY), None);
    history.outcome.stop = Stop::OutOfIterations;
    while history.outcome.iterations < limits.max_iterations {
        limits.begin(context, history.outcome.iterations)?;
        if let Schedule::Falling(power) = params.schedule {
            let seen = learner.steps as f64 * params.batch_size.min(lesson.weights.len()) as f64;
            rate = params.rate / (seen + 1.0).powf(power);
        }
        let (mut streamed_loss, mut n_streamed) = (0.0, 0.0);
        if let Some(stream) = stream {
            stream.visit(&mut |samples, _| {
                let (batch, n_rows) =
                    (Lesson::new(context, samples, reading)?, samples.count() as f64);
                let mut descent = Descent::new(&learner.network, &batch, params, rule);
                streamed_loss += n_rows * descent.epoch(context, learner, rate)?;
                n_streamed += n_rows;
                Ok(())
            })?;
        }
        let mut loss = descent.epoch(context, learner, rate)?;
        loss += (streamed_loss - n_streamed * loss) / (n_streamed + lesson.weights.len() as f64);
        history.losses.push(loss);
        history.outcome.iterations += 1;
        idle += 1;
        if let Some(held) = held {
            let [own, accuracy] = assess(context, &learner.network, held)?;
            let score = held.spread().map_or(accuracy, |spread| 1.0 - own / spread.max(1e-30));
            loss = own / held.n_targets(&learner.network);
            history.validation_losses.push(loss);
            history.validation_scores.push(score);
            // Accuracy moves in jumps, so the loss breaks its ties and also counts as progress.
            idle = if score > best.0 + limits.tolerance { 0 } else { idle };
            if (score, -loss) > best {
                (best, best_parameters) =
                    ((score, -loss), Some(learner.network.parameters.clone()));
            }
        }
        idle = if loss < least_loss - limits.tolerance { 0 } else { idle };
        least_loss = least_loss.min(loss);
        if idle > params.patience {
            if params.schedule != Schedule::Adaptive || rate <= 1e-6 {
                history.outcome.stop = Stop::Converged;
                break;
            }
            (rate, idle) = (rate / 5.0, 0);
        }
    }
    if let Some(parameters) = best_parameters {
        learner.network.parameters = parameters;
    }
    Ok(())
}

/// Trains a new network, or goes on from an `earlier` one. With `held` rows it keeps the weights
/// that score best on them. With a `stream` of further rows, `samples` must be a fair sample of all:
/// they set the standards, and end each epoch, so that the order of the stream leaves no bias.
pub fn train(
    context: &Context,
    (samples, held): (&Samples, Option<&Samples>),
    stream: Option<&dyn Stream>,
    params: &Params,
    earlier: Option<&Mlp>,
) -> Result<(Mlp, History)> {
    let (n_rows, n_targets) = (samples.count(), samples.targets.len() / samples.count());
    let loss = match params.n_classes {
        0 => Loss::Squared,
        classes => Loss::log_loss(classes),
    };
    let sizes =
        [&[samples.table.n_columns()], &params.hidden[..], &[n_targets * loss.outputs()]].concat();
    let n_parameters: f64 =
        sizes.windows(2).map(|it| (it[0] + 1) as f64 * (it[1] + 15) as f64).sum();
    let copies = if matches!(params.solver, Solver::Lbfgs) { 300.0 } else { 32.0 };
    let batch = 8.0
        * params.batch_size.min(n_rows) as f64
        * sizes[1..].iter().map(|&it| it as f64).sum::<f64>();
    reserve_memory(copies * n_parameters + batch, || format!("A network of {sizes:?} units"))?;
    let (mut learner, mut standards) = match earlier {
        Some(model) => {
            let is_same = model.sizes == sizes
                && model.activation == params.activation
                && model.link == loss.link();
            ensure!(
                is_same,
                Invalid,
                "To go on training, hidden_layer_sizes, activation and the number of targets must stay as they were."
            );
            (model.resumed(), model.standards.clone())
        }
        None => {
            let network =
                Network::random(&sizes, params.activation, &mut random::stream(params.seed, &[0]));
            (
                Learner::new(network),
                [
                    Standards { is_sparse: is_sparse(samples.table), ..Standards::default() },
                    Standards::default(),
                ],
            )
        }
    };
    standards[0].absorb(context, samples)?;
    if loss == Loss::Squared {
        let table = Table::Dense(Values::F64(
            ArrayView2::from_shape((n_rows, n_targets), samples.targets)
                .expect("the length matches"),
        ));
        let targets = Samples {
            table: &table,
            rows: Rows::Range(0..n_rows),
            targets: samples.targets,
            weights: samples.weights.clone(),
        };
        standards[1]
            .absorb_surveys(survey(context, &targets, &vec![0; n_targets])?, samples.weights.unit);
    }
    // The lesson's weights have a mean of one, and the penalty stands against the caller's.
    let mean_weight = Reading::mean_weight(samples);
    let params = &Params { alpha: (params.alpha / mean_weight).min(1e12), ..params.clone() };
    let reading =
        Reading { loss, scalings: standards.each_ref().map(Standards::scaling), mean_weight };
    let (lesson, mut history) = (Lesson::new(context, samples, &reading)?, History::default());
    if params.pretrains && earlier.is_none() {
        history.pretraining = pretrain(context, &mut learner.network, &lesson, params)?;
    }
    match params.solver {
        Solver::Lbfgs => {
            (history.losses, history.outcome) =
                whole::solve(context, &mut learner, &lesson, params.alpha, params.limits)?
        }
        Solver::Steps(rule) => {
            let is_adam = matches!(rule, Rule::Adam { .. });
            if earlier.is_some_and(|it| it.has_adam_moments != is_adam) {
                learner = Learner { mask: learner.mask, ..Learner::new(learner.network) };
            }
            let own_scale =
                |rows| Reading { mean_weight: Reading::mean_weight(rows), ..reading.clone() };
            let held = held.map(|it| Lesson::new(context, it, &own_scale(it))).transpose()?;
            descend(
                context,
                &mut learner,
                (&lesson, held.as_ref()),
                (stream, &reading),
                (params, rule),
                &mut history,
            )?;
        }
    }
    let shown = n_rows as u64 * history.outcome.iterations as u64;
    standards.iter_mut().for_each(|it| it.rows_shown = it.rows_shown.saturating_add(shown));
    Ok((Mlp::new(&learner, (sizes, loss.link()), standards, params.solver), history))
}
