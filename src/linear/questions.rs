//! All that a smooth solver learns from the rows: sums over them, which merge.

use super::objective::{Derivatives, Risk};
use crate::data::design::{Moments, Pass};
use crate::data::shard::Merge;
use crate::error::Result;
use crate::math::simd::sum;
use crate::math::vector::Aligned;
use crate::runtime::Context;

/// What to sum at some coefficients.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// The columns' `moments`.
    Moments,
    /// The loss as `value`, and its gradient as `sums`.
    Gradient,
    /// The `moments` with each row's mean curvature as its weight, whose total is `value`.
    Diagonal,
    /// As `sums`, the Gram matrix with those weights,
    Block,
    /// or one for each of the [`class_pairs`].
    Full,
    /// The least and greatest margin of a row's class over another, as the range of `moments`.
    Margins,
}

pub struct Answer {
    pub value: f64,
    pub sums: Aligned,
    pub moments: Moments,
}

impl Answer {
    fn zeros(n_sums: usize, n_moments: usize) -> Self {
        Self { value: 0.0, sums: Aligned::zeros(n_sums), moments: Moments::new(n_moments) }
    }
}

impl Merge for Answer {
    fn merge(&mut self, other: Self) {
        self.value += other.value;
        self.sums.merge(other.sums);
        self.moments.merge(other.moments);
    }
}

/// Rows that are not in this process's memory. A risk over them has a design that only outlines
/// them, with their columns and shifts, and one row for each class that carries its whole weight.
pub trait Remote: Sync {
    /// The merged answer of all the rows, with weights in the outline's unit.
    fn ask(&self, question: Question, x: &[f64]) -> Result<Answer>;
    /// A few of the rows, which are quicker to ask, and weighted to stand for all.
    fn sample(&self) -> Option<&dyn Remote>;
}

/// The softmax's Hessian is a sum over pairs of classes, pₖ pₗ (eₖ - eₗ)(eₖ - eₗ)ᵀ. In that form no
/// rounding makes it indefinite.
pub fn class_pairs(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outputs).flat_map(|k| (0..k).map(move |l| (k, l)))
}

impl Risk<'_> {
    /// Neither the penalty nor the risk's scale is part of the answer.
    pub fn ask(&self, context: &Context, question: Question, x: &[f64]) -> Result<Answer> {
        if let Some(remote) = self.remote {
            context.check()?;
            return remote.ask(question, x);
        }
        match question {
            Question::Moments => {
                Ok(Answer { moments: self.design.moments(context)?, ..Answer::zeros(0, 0) })
            }
            Question::Gradient => self.gradient(context, x),
            Question::Diagonal => self.diagonal(context, x),
            Question::Full if self.outputs() > 1 => self.pair_grams(context, x),
            Question::Block | Question::Full => self.gram(context, x),
            Question::Margins => self.margins(context, x),
        }
    }

    fn gradient(&self, context: &Context, x: &[f64]) -> Result<Answer> {
        let (lanes, start) = (self.lanes(), || Answer::zeros(x.len(), 0));
        let mut pass = self.design.linear_pass(lanes);
        pass.row_cost += 3.0 * self.outputs() as f64;
        self.design.sweep(context, pass, start, |answer, rows, block, shard| {
            answer.value += self.differentiate((block, shard), x, rows);
            shard.accumulate(&rows.gradients, self.outputs(), &mut answer.sums);
        })
    }

    fn diagonal(&self, context: &Context, x: &[f64]) -> Result<Answer> {
        let (design, width) = (self.design, self.design.width());
        let pass = Pass { answer_size: 4 * width, ..design.linear_pass(self.lanes()) };
        let start = || Answer::zeros(0, width);
        design.sweep(context, pass, start, |answer, rows: &mut Derivatives, block, shard| {
            self.differentiate((block.clone(), shard), x, rows);
            let hessians = rows.mean_hessians(block.len());
            answer.value += sum(hessians);
            shard.add_moments(Some(hessians), &mut answer.moments);
        })
    }

    fn gram(&self, context: &Context, x: &[f64]) -> Result<Answer> {
        let (design, start) = (self.design, || Answer::zeros(self.design.width().pow(2), 0));
        design.sweep(
            context,
            design.gram_pass(1),
            start,
            |answer, rows: &mut Derivatives, block, shard| {
                self.differentiate((block.clone(), shard), x, rows);
                shard.add_gram(Some(rows.mean_hessians(block.len())), &mut answer.sums);
            },
        )
    }

    fn pair_grams(&self, context: &Context, x: &[f64]) -> Result<Answer> {
        let (design, size) = (self.design, self.design.width().pow(2));
        let pass = design.gram_pass(class_pairs(self.outputs()).count());
        let start = || Answer::zeros(pass.answer_size, 0);
        design.sweep(context, pass, start, |answer, rows: &mut Derivatives, block, shard| {
            self.differentiate((block.clone(), shard), x, rows);
            let (n, chances, weights) =
                (block.len(), &mut rows.plain_gradients, &mut rows.hessians);
            for (at, &class) in design.targets[block.clone()].iter().enumerate() {
                chances[class as usize * n + at] += 1.0;
            }
            for ((k, l), gram) in
                class_pairs(self.outputs()).zip(answer.sums.chunks_exact_mut(size))
            {
                for (at, row) in block.clone().enumerate() {
                    weights[at] =
                        chances[k * n + at] * chances[l * n + at] * design.weights.get(row);
                }
                shard.add_gram(Some(weights), gram);
            }
        })
    }

    fn margins(&self, context: &Context, direction: &[f64]) -> Result<Answer> {
        let (design, outputs, lanes) = (self.design, self.outputs(), self.lanes());
        let pass = Pass { answer_size: 0, ..design.linear_pass(lanes) };
        design.sweep(
            context,
            pass,
            || Answer::zeros(0, 1),
            |answer, raw, block, shard| {
                shard.multiply(direction, outputs, raw);
                let (low, high) = (&mut answer.moments.low[0], &mut answer.moments.high[0]);
                for (raw, &class) in raw.chunks_exact(lanes).zip(&design.targets[block]) {
                    let scores = if outputs == 1 { &[0.0, raw[0]] } else { &raw[..outputs] };
                    for margin in scores.iter().map(|other| scores[class as usize] - other) {
                        (*low, *high) = (low.min(margin), high.max(margin));
                    }
                }
            },
        )
    }
}
