//! The loss over all the rows at once, for L-BFGS.

use std::cell::RefCell;

use super::descent::Learner;
use super::layers::Network;
use super::pass::{Batch, Dropout, Lesson, STRETCH};
use crate::error::Result;
use crate::math::single::Singles;
use crate::math::vector::add_scaled;
use crate::optim::smooth::{Detail, Diagonal, Method, Objective, minimise};
use crate::optim::{Limits, Outcome, Stop};
use crate::runtime::Context;

struct Whole<'a> {
    learner: &'a Learner,
    lesson: &'a Lesson,
    alpha: f64,
    /// Each value that was lower than all before it.
    record: RefCell<Vec<f64>>,
}

impl Objective for Whole<'_> {
    type Curvature = Diagonal;

    fn evaluate(&self, context: &Context, x: &[f64]) -> Result<(f64, Vec<f64>)> {
        let mut network: Network = self.learner.network.clone();
        network.parameters.iter_mut().zip(x).for_each(|(out, &it)| *out = it as f32);
        let (lesson, n_rows, network) = (self.lesson, self.lesson.weights.len(), &network);
        let (step, share) = ((n_rows / 8).max(4 * STRETCH), 1.0 / n_rows as f64);
        let parts = context.map(
            (0..n_rows).step_by(step),
            3 * n_rows * network.row_cost(&lesson.inputs),
            |start| {
                let (mut batch, mut own) = (
                    Batch::new(network, &lesson.inputs, n_rows.min(8 * STRETCH)),
                    Singles::zeros(x.len()),
                );
                let (mut value, mut gradient) = (0.0, vec![0.0; x.len()]);
                for rows in (start as u32..n_rows.min(start + step) as u32)
                    .collect::<Vec<_>>()
                    .chunks(8 * STRETCH)
                {
                    context.check()?;
                    value +=
                        batch.run(context, network, (lesson, rows), (share, Dropout::default()))?
                            [0]
                            * share;
                    for (at, layer) in network.layers.iter().enumerate() {
                        batch.gradient(
                            (at, layer),
                            0..layer.inputs + 1,
                            rows.len(),
                            &mut own[layer.span()],
                        );
                    }
                    gradient
                        .iter_mut()
                        .zip(own.iter())
                        .for_each(|(sum, &it)| *sum += f64::from(it));
                }
                Ok((value, gradient))
            },
        )?;
        let (mut value, mut gradient) =
            (0.5 * self.alpha * share * network.squares(), vec![0.0; x.len()]);
        network
            .layers
            .iter()
            .flat_map(|it| it.weights())
            .for_each(|at| gradient[at] = self.alpha * share * x[at]);
        for part in parts {
            value += part.0;
            add_scaled(&mut gradient, 1.0, &part.1);
        }
        gradient
            .iter_mut()
            .zip(self.learner.mask.iter().flat_map(|it| it.iter()))
            .for_each(|(slope, &it)| *slope *= f64::from(it));
        let mut record = self.record.borrow_mut();
        if record.last().is_none_or(|&least| value < least) {
            record.push(value);
        }
        Ok((value, gradient))
    }

    fn curvature(&self, _: &Context, x: &[f64], _: Detail) -> Result<Diagonal> {
        Ok(Diagonal(vec![1.0; x.len()]))
    }

    fn curvature_cost(&self, _: Detail) -> f64 {
        f64::INFINITY
    }

    fn l1(&self) -> &[f64] {
        &[]
    }

    fn negligible(&self) -> f64 {
        1.0
    }
}

/// Returns the falling losses too. The tolerance is on the loss that a step promises to shed.
pub fn solve(
    context: &Context,
    learner: &mut Learner,
    lesson: &Lesson,
    alpha: f64,
    limits: Limits,
) -> Result<(Vec<f64>, Outcome)> {
    let start = learner.network.parameters.iter().map(|&it| f64::from(it)).collect();
    let whole = Whole { learner, lesson, alpha, record: RefCell::default() };
    let found = minimise(
        context,
        &whole,
        (start, None),
        Method::Adaptive,
        Limits { tolerance: 0.01 * limits.tolerance.sqrt(), ..limits },
    )?;
    let losses = whole
        .record
        .into_inner()
        .into_iter()
        .map(|it| it / lesson.n_targets(&learner.network))
        .collect();
    learner.network.parameters.iter_mut().zip(found.x).for_each(|(out, it)| *out = it as f32);
    // A kink, or the rounding of f32, is where such a search ends.
    let stop =
        if found.outcome.stop == Stop::Stalled { Stop::Converged } else { found.outcome.stop };
    Ok((losses, Outcome { stop, ..found.outcome }))
}
