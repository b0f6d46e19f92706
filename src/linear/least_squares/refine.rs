//! Iterative refinement against the caller's own values, with residuals and gradients in twice the
//! precision. It reads the table itself, because shifting a value already rounds it.

use super::factor::Factor;
use crate::data::design::Design;
use crate::data::shard::{Merge, ask};
use crate::data::table::Stretch;
use crate::error::Result;
use crate::math::double::Double;
use crate::math::simd::vectorized;
use crate::math::vector::{LANES, add_scaled, dot};
use crate::runtime::Context;

impl Merge for Double {
    fn merge(&mut self, other: Self) {
        *self = self.plus(other.high, other.low);
    }
}

/// Doubles with their halves apart, so that loops over them vectorise.
struct Residuals {
    high: Vec<f64>,
    low: Vec<f64>,
}

impl Residuals {
    fn subtract(&mut self, column: Stretch, coefficient: f64) {
        let step = |high: &mut f64, low: &mut f64, value: f64| {
            let sum =
                Double { high: *high, low: *low }.plus_product(value, Double::from(-coefficient));
            (*high, *low) = (sum.high, sum.low);
        };
        vectorized!(_ => match column.positions {
            Some(positions) => for (&at, &value) in positions.iter().zip(column.values) {
                step(&mut self.high[at as usize], &mut self.low[at as usize], value);
            },
            None => for ((high, low), &value) in self.high.iter_mut().zip(&mut self.low).zip(column.values) {
                step(high, low, value);
            },
        })
    }

    fn times(&self, column: Stretch) -> Double {
        let at = |row: usize| Double { high: self.high[row], low: self.low[row] };
        let (mut total, mut highs, mut lows) = (Double::default(), [0.0; LANES], [0.0; LANES]);
        vectorized!(_ => {
            if let Some(positions) = column.positions {
                for (&row, &value) in positions.iter().zip(column.values) {
                    total = total.plus_product(value, at(row as usize));
                }
                return total;
            }
            let (values, rest) = column.values.as_chunks::<LANES>();
            let halves = self.high.as_chunks::<LANES>().0.iter().zip(self.low.as_chunks::<LANES>().0);
            for (values, (high, low)) in values.iter().zip(halves) {
                for i in 0..LANES {
                    let sum = Double { high: highs[i], low: lows[i] };
                    let sum = sum.plus_product(values[i], Double { high: high[i], low: low[i] });
                    (highs[i], lows[i]) = (sum.high, sum.low);
                }
            }
            for (row, &value) in (values.len() * LANES..).zip(rest) {
                total = total.plus_product(value, at(row));
            }
            highs.into_iter().zip(lows).fold(total, |sum, (high, low)| sum.plus(high, low))
        })
    }
}

/// [1 X]ᵀ W r and rᵀ W r, for the residual r of an intercept and coefficients.
fn gradient(
    context: &Context,
    design: &Design,
    target: usize,
    fit: &[f64],
) -> Result<(Vec<Double>, f64)> {
    let (matrix, rows, n_rows) = (&design.matrix, design.rows(), design.n_rows);
    let block_rows = if matrix.is_sparse() { 4096 } else { 256 };
    let parts = n_rows.div_ceil(4 * block_rows).min(64);
    ask(context, 0..parts, n_rows * matrix.row_size(), |part| {
        let (mut sums, mut squares, end) =
            (vec![Double::default(); fit.len()], 0.0, (part + 1) * n_rows / parts);
        for start in (part * n_rows / parts..end).step_by(block_rows) {
            context.check()?;
            let block = start..end.min(start + block_rows);
            let first = |row: usize| {
                Double::from(design.targets[row * design.n_targets + target]).plus(-fit[0], 0.0)
            };
            let (high, low) = block.clone().map(first).map(|it| (it.high, it.low)).unzip();
            let (mut residuals, own) = (Residuals { high, low }, rows.slice(block.clone()));
            matrix.table.read(matrix.all_columns(), &own, |j, column| {
                residuals.subtract(column, fit[1 + j])
            });
            for ((high, low), row) in residuals.high.iter_mut().zip(&mut residuals.low).zip(block) {
                let residual = Double::from(*high).plus(*low, 0.0);
                let weighted = match design.weights.are_equal() {
                    true => residual,
                    false => Double::default().plus_product(design.weights.get(row), residual),
                };
                squares += weighted.high * residual.high;
                sums[0].merge(weighted);
                (*high, *low) = (weighted.high, weighted.low);
            }
            matrix.table.read(matrix.all_columns(), &own, |j, column| {
                sums[1 + j].merge(residuals.times(column))
            });
        }
        Ok((sums, squares))
    })
}

/// Corrects `fit` until the error left in its predictions is within `goal`, or stops shrinking.
/// Returns the residual's squares.
pub fn refine(
    context: &Context,
    design: &Design,
    (factor, means): (&Factor, &[f64]),
    (target, alpha, goal): (usize, f64, f64),
    fit: &mut [f64],
) -> Result<f64> {
    let (shift, mut earlier) = (&design.matrix.shift, f64::INFINITY);
    loop {
        let (sums, squares) = gradient(context, design, target, fit)?;
        let centred = |j: usize| {
            let sum = sums[1 + j].plus_product(-shift[j], sums[0]).plus_product(-means[j], sums[0]);
            sum.plus_product(-alpha, fit[1 + j].into()).value()
        };
        let (step, size) = factor.solve(&(0..shift.len()).map(centred).collect::<Vec<_>>());
        let level = design.matrix.one * sums[0].value() / design.weights.total;
        fit[0] += level - dot(shift, &step) - dot(means, &step);
        add_scaled(&mut fit[1..], 1.0, &step);
        if !(size * factor.contraction() > goal && size < 0.25 * earlier) {
            return Ok((squares - size * size - level * sums[0].value()).max(0.0));
        }
        earlier = size;
    }
}
