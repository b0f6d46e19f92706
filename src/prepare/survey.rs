//! Weighted statistics of each column, which no size of value can overflow.

use serde::{Deserialize, Serialize};

use crate::data::samples::Samples;
use crate::data::shard::{Merge, ask};
use crate::data::table::Selection;
use crate::error::Result;
use crate::math::elementary::power_of_two_below;
use crate::math::simd::{sum, vectorized};
use crate::math::vector::{dot, is_rounding};
use crate::runtime::Context;

const BLOCK_ROWS: usize = 512;

/// Saved networks hold these.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// The weight of the rows that have a value, and of those that lack one.
    pub present: f64,
    pub missing: f64,
    pub mean: f64,
    pub deviation: f64,
    pub low: f64,
    pub high: f64,
    /// The weight of each level of a categorical column.
    pub levels: Vec<f64>,
}

impl Merge for Survey {
    fn merge(&mut self, other: Self) {
        self.missing += other.missing;
        self.levels.merge(other.levels);
        if self.present == 0.0 {
            (self.mean, self.low, self.high) = (other.mean, other.low, other.high);
        }
        if other.present > 0.0 {
            let total = self.present + other.present;
            let (mine, theirs) = (self.present / total, other.present / total);
            let half = 0.5 * other.mean - 0.5 * self.mean;
            let within = (mine.sqrt() * self.deviation).hypot(theirs.sqrt() * other.deviation);
            self.deviation = within.hypot(2.0 * (mine * theirs).sqrt() * half);
            self.mean = self.mean + theirs * half + theirs * half;
            (self.present, self.low, self.high) =
                (total, self.low.min(other.low), self.high.max(other.high));
        }
    }
}

impl Survey {
    /// Whether the column varies by no more than rounding.
    pub fn is_constant(&self) -> bool {
        is_rounding(self.high - self.low, self.mean)
    }

    /// Both slices are overwritten.
    #[inline(always)]
    pub fn of_numbers(values: &mut [f64], weights: &mut [f64]) -> Self {
        let (all, Some(&first)) = (sum(weights), values.iter().find(|it| !it.is_nan())) else {
            return Self { missing: sum(weights), ..Self::default() };
        };
        let mut has_gaps = false;
        for (value, weight) in values.iter_mut().zip(&mut *weights) {
            has_gaps |= value.is_nan();
            (*value, *weight) = if value.is_nan() { (first, 0.0) } else { (*value, *weight) };
        }
        let (mut lows, mut highs) = ([first; 8], [first; 8]);
        for values in values.chunks(8) {
            for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(values) {
                (*low, *high) = (
                    if value < *low { value } else { *low },
                    if value > *high { value } else { *high },
                );
            }
        }
        let (low, high) =
            (lows.into_iter().fold(first, f64::min), highs.into_iter().fold(first, f64::max));
        let (present, unit) = (sum(weights), power_of_two_below(high.max(-low)));
        let per_unit = 1.0 / unit;
        values.iter_mut().for_each(|it| *it = *it * per_unit - first * per_unit);
        let mean = dot(values, weights) / present;
        values.iter_mut().for_each(|it| *it = (*it - mean) * (*it - mean));
        let deviation = (dot(values, weights) / present).sqrt() * unit;
        let missing = if has_gaps { (all - present).max(f64::MIN_POSITIVE) } else { 0.0 };
        let mean = ((first * per_unit + mean) * unit).clamp(low, high);
        Self { present, missing, mean, deviation, low, high, levels: Vec::new() }
    }
}

/// `levels` has each column's number of levels, or zero if it is numeric.
pub fn survey(context: &Context, samples: &Samples, levels: &[usize]) -> Result<Vec<Survey>> {
    samples.table.check(context, levels.len())?;
    let (n_rows, all) = (samples.count(), Selection::all(levels.len()));
    let answer_size = levels.len() + levels.iter().sum::<usize>();
    let parts = (n_rows * levels.len() / (50_000 + 20 * answer_size)).clamp(1, 64).min(n_rows);
    ask(context, 0..parts, n_rows * levels.len(), |part| {
        let blank = |&count: &usize| Survey { levels: vec![0.0; count], ..Survey::default() };
        let mut surveys: Vec<Survey> = levels.iter().map(blank).collect();
        let end = (part + 1) * n_rows / parts;
        for start in (part * n_rows / parts..end).step_by(BLOCK_ROWS) {
            context.check()?;
            let block = start..end.min(start + BLOCK_ROWS);
            let weights: Vec<f64> = block.clone().map(|row| samples.weights.get(row)).collect();
            let (mut values, mut scratch) = (weights.clone(), weights.clone());
            samples.table.read(&all, &samples.rows.slice(block), |column, stretch| {
                let survey = &mut surveys[column];
                stretch.copy_to(&mut values);
                if levels[column] == 0 {
                    scratch.copy_from_slice(&weights);
                    return survey
                        .merge(vectorized!(_ => Survey::of_numbers(&mut values, &mut scratch)));
                }
                for (&code, weight) in values.iter().zip(&weights) {
                    let level = survey.levels.get_mut(code as usize).filter(|_| code >= 0.0);
                    *level.unwrap_or(&mut survey.missing) += weight;
                }
            });
        }
        Ok(surveys)
    })
}
