//! Epochs of stochastic steps.

use rand::seq::SliceRandom;

use super::layers::Network;
use super::pass::{Batch, Dropout, Lesson};
use super::train::Params;
use crate::error::{Result, ensure};
use crate::math::simd::vectorized;
use crate::math::single::{BAND, Singles};
use crate::optim::momentum::Rule;
use crate::runtime::{Context, Pacer, random};

/// How many rows of parameters one task updates, while their gradient is in the cache.
const PART: usize = 8 * BAND;

/// A network in training.
pub struct Learner {
    pub network: Network,
    pub moments: [Singles; 2],
    /// One for each parameter that is free, and zero for each that is pruned.
    pub mask: Option<Singles>,
    pub steps: u64,
}

impl Learner {
    pub fn new(network: Network) -> Self {
        Self { moments: [network.pad(&[]), network.pad(&[])], network, mask: None, steps: 0 }
    }

    /// Steps along the gradient of the batch's last run, with the penalty's `decay`.
    fn update(
        &mut self,
        context: &Context,
        (batch, n_rows): (&Batch, usize),
        (rule, rate): (Rule, f32),
        decay: f32,
    ) -> Result<()> {
        let (layers, mask, [firsts, seconds]) =
            (&self.network.layers, &self.mask, &mut self.moments);
        let cost = self.network.parameters.len() * (n_rows + 15) / 50;
        let (mut rest, mut parts) =
            ([&mut self.network.parameters[..], &mut firsts[..], &mut seconds[..]], Vec::new());
        for (at, layer) in layers.iter().enumerate() {
            let step = PART * (1 + layer.inputs / 4_096);
            for rows in (0..=layer.inputs)
                .step_by(step)
                .map(|start| start..(layer.inputs + 1).min(start + step))
            {
                let own = rest.each_mut().map(|it| {
                    it.split_off_mut(..rows.len() * layer.width)
                        .expect("the layers fill the parameters")
                });
                parts.push((at, rows, own));
            }
        }
        context.map(parts, cost, |(at, rows, own)| {
            let (layer, mut gradient) = (&layers[at], Singles::zeros(own[0].len()));
            batch.gradient((at, layer), rows.clone(), n_rows, &mut gradient);
            let n_weights = (layer.inputs.min(rows.end) - rows.start) * layer.width;
            vectorized!(_ => {
                gradient.iter_mut().zip(&own[0][..n_weights]).for_each(|(slope, weight)| *slope += decay * weight);
                if let Some(mask) = mask {
                    gradient.iter_mut().zip(&mask[layer.start + rows.start * layer.width..]).for_each(|(slope, it)| *slope *= it);
                }
            });
            rule.step(rate, &gradient, own);
            Ok(())
        })?;
        Ok(())
    }
}

pub struct Descent<'a> {
    lesson: &'a Lesson,
    params: &'a Params,
    rule: Rule,
    batch: Batch,
    order: Vec<u32>,
    pacer: Pacer,
    /// The loss of the first batch, before any step.
    first_loss: Option<f64>,
}

impl<'a> Descent<'a> {
    pub fn new(network: &Network, lesson: &'a Lesson, params: &'a Params, rule: Rule) -> Self {
        let order: Vec<u32> = (0..lesson.weights.len() as u32).collect();
        let batch = Batch::new(network, &lesson.inputs, params.batch_size.min(order.len()));
        Self { lesson, params, rule, batch, order, pacer: Pacer::default(), first_loss: None }
    }

    /// Returns the mean loss for an output, with the penalty.
    pub fn epoch(&mut self, context: &Context, learner: &mut Learner, rate: f64) -> Result<f64> {
        let (params, mut total, first_step) = (self.params, 0.0, learner.steps);
        if params.shuffles {
            self.order.sort_unstable();
            self.order.shuffle(&mut random::stream(params.seed, &[1, learner.steps]));
        }
        for rows in self.order.chunks(params.batch_size) {
            context.check()?;
            learner.steps += 1;
            let (share, dropout) =
                (1.0 / rows.len() as f64, Dropout(params.dropout, params.seed, learner.steps));
            let step = (self.rule, self.rule.corrected(rate, learner.steps));
            total += self.pacer.step(context, || {
                let [loss, _] = self.batch.run(
                    context,
                    &learner.network,
                    (self.lesson, rows),
                    (share, dropout),
                )?;
                self.first_loss.get_or_insert(loss * share);
                learner
                    .update(context, (&self.batch, rows.len()), step, (params.alpha * share) as f32)
                    .map(|()| loss)
            })?;
        }
        let penalty =
            0.5 * params.alpha * learner.network.squares() * (learner.steps - first_step) as f64;
        let (loss, penalty) = (
            total / self.order.len() as f64 / self.lesson.n_targets(&learner.network),
            penalty / self.order.len() as f64,
        );

        ensure!(
            loss < 1e4 * self.first_loss.unwrap_or(0.0).max(1.0) && penalty.is_finite(),
            Invalid,
            "Training diverged. Lower learning_rate_init, which is {}.",
            params.rate
        );
        Ok(loss + penalty)
    }
}
