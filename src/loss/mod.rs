//! Losses of a raw prediction, with their derivatives, over blocks of rows.
//!
//! Several outputs are passed as one slice for each output.

mod link;
mod penalty;

pub use link::Link;
use link::log_sum_exp;
pub use penalty::Penalty;

use crate::data::peers::Peers;
use crate::data::samples::Weights;
use crate::error::Result;
use crate::math::elementary::{exp, ln, ln_1p, sigmoid};
use crate::math::quantile::Weighted;
use crate::math::simd::{nearest_integer, vectorized};
use crate::runtime::Context;

/// With `y` the target, `f` the raw prediction and `r = y - f`:
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// r² / 2
    Squared,
    /// |r|
    Absolute,
    /// r² / 2 up to |r| = delta, and linear beyond.
    Huber { delta: f64 },
    /// δ² (√(1 + (r / δ)²) - 1)
    SoftL1 { delta: f64 },
    /// δ² ln(1 + (r / δ)²) / 2
    Cauchy { delta: f64 },
    /// max(level · r, (level - 1) · r)
    Quantile { level: f64 },
    /// Half the deviance, y ln(y / μ) - y + μ, with μ = eᶠ.
    Poisson,
    /// Half the deviance, ln(μ / y) + y / μ - 1, with μ = eᶠ.
    Gamma,
    /// ln(1 + eᶠ) - y f, for y in {0, 1}.
    Logistic,
    /// max(0, 1 - s f)², with s = 2 y - 1 for y in {0, 1}.
    SquaredHinge,
    /// ln Σₖ exp(fₖ) - f_y, for y a class index.
    Softmax { classes: usize },
}

/// Sets `$out[i] = $value` for each row, in a loop that vectorises.
macro_rules! for_rows {
    ($targets:expr, $raw:expr, $out:expr, |$y:pat_param, $f:ident| $value:expr) => {
        for (out, (&$y, &$f)) in $out.iter_mut().zip($targets.iter().zip($raw)) {
            *out = $value;
        }
    };
}

impl Loss {
    pub fn log_loss(classes: usize) -> Self {
        if classes == 2 { Self::Logistic } else { Self::Softmax { classes } }
    }
    pub fn outputs(self) -> usize {
        if let Self::Softmax { classes } = self { classes } else { 1 }
    }

    pub fn link(self) -> Link {
        match self {
            Self::Poisson | Self::Gamma => Link::Log,
            Self::Logistic => Link::Logit,
            Self::Softmax { .. } => Link::Softmax,
            _ => Link::Identity,
        }
    }

    /// Writes each row's loss. Softmax also writes the `normalisers` that its derivatives need.
    pub fn values(self, targets: &[f64], raw: &[&[f64]], normalisers: &mut [f64], out: &mut [f64]) {
        let first = raw[0];
        vectorized!(_ => match self {
            Self::Squared => for_rows!(targets, first, out, |y, f| 0.5 * (y - f) * (y - f)),
            Self::Absolute => for_rows!(targets, first, out, |y, f| (y - f).abs()),
            Self::Huber { delta } => for_rows!(targets, first, out, |y, f| {
                let clipped = (y - f).abs().min(delta);
                clipped * ((y - f).abs() - 0.5 * clipped)
            }),
            Self::SoftL1 { delta } => for_rows!(targets, first, out, |y, f| {
                (y - f).powi(2) / (1.0 + (1.0 + ((y - f) / delta).powi(2)).sqrt())
            }),
            Self::Cauchy { delta } => for_rows!(targets, first, out, |y, f| {
                0.5 * delta * delta * ln_1p(((y - f) / delta).powi(2))
            }),
            Self::Quantile { level } => for_rows!(targets, first, out, |y, f| {
                (level * (y - f)).max((level - 1.0) * (y - f))
            }),
            Self::Poisson => for_rows!(targets, first, out, |y, f| y * (ln(y) - f - 1.0) + exp(f)),
            Self::Gamma => for_rows!(targets, first, out, |y, f| f - ln(y) + y * exp(-f) - 1.0),
            Self::Logistic => {
                // Two short chains of dependent steps overlap better than one long one.
                for_rows!(targets, first, out, |_, f| 1.0 + exp(-f.abs()));
                for (out, (y, f)) in out.iter_mut().zip(targets.iter().zip(first)) {
                    *out = f.max(0.0) - y * f + ln(*out);
                }
            }
            Self::SquaredHinge => for_rows!(targets, first, out, |y, f| {
                (1.0 - (2.0 * y - 1.0) * f).max(0.0).powi(2)
            }),
            Self::Softmax { .. } => {
                log_sum_exp(raw, normalisers, out);
                for (row, (out, &y)) in out.iter_mut().zip(targets).enumerate() {
                    *out = normalisers[row] - raw[y as usize][row];
                }
            }
        })
    }

    /// Writes each row's gradient and Hessian for one output.
    /// The Hessian of a loss that is linear in places is taken as one.
    pub fn derivatives(
        self,
        output: usize,
        targets: &[f64],
        raw: &[f64],
        normalisers: &[f64],
        gradients: &mut [f64],
        hessians: &mut [f64],
    ) {
        macro_rules! for_pairs {
            ($targets:expr, |$y:pat_param, $f:ident| $pair:expr) => {
                let outs = gradients.iter_mut().zip(hessians.iter_mut());
                for ((gradient, hessian), ($y, &$f)) in outs.zip($targets.zip(raw)) {
                    (*gradient, *hessian) = $pair;
                }
            };
        }
        let side = |y: f64, f: f64, above: f64, below: f64| {
            (if f > y { above } else { 0.0 }) + (if f < y { below } else { 0.0 })
        };
        let targets = targets.iter().copied();
        vectorized!(_ => match self {
            Self::Squared => {
                for_pairs!(targets, |y, f| (f - y, 1.0));
            }
            Self::Absolute => {
                for_pairs!(targets, |y, f| (side(y, f, 1.0, -1.0), 1.0));
            }
            Self::Huber { delta } => {
                for_pairs!(targets, |y, f| ((f - y).max(-delta).min(delta), 1.0));
            }
            Self::SoftL1 { delta } => {
                for_pairs!(targets, |y, f| {
                    let weight = (1.0 + ((f - y) / delta).powi(2)).sqrt().recip();
                    ((f - y) * weight, weight.powi(3))
                });
            }
            Self::Cauchy { delta } => {
                for_pairs!(targets, |y, f| {
                    let weight = (1.0 + ((f - y) / delta).powi(2)).recip();
                    ((f - y) * weight, weight * (2.0 * weight - 1.0))
                });
            }
            Self::Quantile { level } => {
                for_pairs!(targets, |y, f| (side(y, f, 1.0 - level, -level), 1.0));
            }
            Self::Poisson => {
                for_pairs!(targets, |y, f| (exp(f) - y, exp(f)));
            }
            Self::Gamma => {
                for_pairs!(targets, |y, f| (1.0 - y * exp(-f), y * exp(-f)));
            }
            Self::Logistic => {
                for_pairs!(targets, |y, f| {
                    let (p, q) = sigmoid(f);
                    (if y == 0.0 { p } else { -q }, p * q)
                });
            }
            Self::SquaredHinge => {
                for_pairs!(targets, |y, f| {
                    let sign = 2.0 * y - 1.0;
                    if sign * f < 1.0 { (2.0 * (f - sign), 2.0) } else { (0.0, 0.0) }
                });
            }
            Self::Softmax { .. } => {
                let class = output as f64;
                for_pairs!(targets.zip(normalisers), |(y, normaliser), f| {
                    let p = exp(f - normaliser);
                    (if y == class { p - 1.0 } else { p }, p * (1.0 - p))
                });
            }
        })
    }

    /// The constant raw prediction with the least loss. For soft L1 and Cauchy it is the median.
    pub fn baseline(self, targets: &[f64], weights: &Weights) -> Vec<f64> {
        self.baseline_among(Peers::ALONE, targets, weights).expect("only peers can fail")
    }

    /// The same for the rows of all peers, each of which must have one.
    pub fn baseline_among(
        self,
        peers: Peers,
        targets: &[f64],
        weights: &Weights,
    ) -> Result<Vec<f64>> {
        let mean_from = |origin: f64| -> Result<f64> {
            Ok(origin + peers.sum([weights.mean(targets.iter().map(|y| y - origin))])?[0])
        };
        // Centring first keeps the mean of a constant, or of values far from zero, exact.
        let mean = || mean_from(peers.gather(&targets[..1])?[0]);
        let log_shares = |classes: usize| -> Result<Vec<f64>> {
            let mut sums = vec![0.0; classes];
            targets.iter().enumerate().for_each(|(row, &y)| sums[y as usize] += weights.get(row));
            Ok(peers.sum(sums)?.into_iter().map(|sum| ln(sum / weights.total)).collect())
        };
        match self {
            Self::Squared => Ok(vec![mean()?]),
            Self::SquaredHinge => Ok(vec![2.0 * mean()? - 1.0]),
            Self::Poisson | Self::Gamma => Ok(vec![ln(mean_from(0.0)?)]),
            Self::Logistic => log_shares(2).map(|shares| vec![shares[1] - shares[0]]),
            Self::Softmax { classes } => log_shares(classes),
            _ => self.best_shifts(
                &Context::new(1),
                peers,
                &mut [weights.attach(targets.iter().copied())],
            ),
        }
    }

    /// Whether a Newton step says nothing of how far to move, so that [`Self::best_shifts`] must.
    pub fn needs_residuals(self) -> bool {
        matches!(self, Self::Absolute | Self::Huber { .. } | Self::Quantile { .. })
    }

    /// For each group of residuals, the constant to add to the predictions of its rows.
    pub fn best_shifts(
        self,
        context: &Context,
        peers: Peers,
        groups: &mut [Vec<Weighted>],
    ) -> Result<Vec<f64>> {
        let level = if let Self::Quantile { level } = self { level } else { 0.5 };
        let centres = peers.quantiles(context, groups, level)?;
        let Self::Huber { delta: delta @ f64::MIN_POSITIVE.. } = self else { return Ok(centres) };
        // One step from the median (Friedman 2001, "Greedy function approximation", 4.4), summed in
        // fixed point so that the order of rows does not matter.
        const ONE: f64 = (1u64 << 50) as f64;
        let cost = groups.iter().map(Vec::len).sum();
        let sums = context.map(groups.iter().zip(&centres), cost, |(residuals, centre)| {
            let (mut sum, mut total) = (0i128, 0u64);
            for &(residual, weight) in residuals {
                let clipped = ((residual - centre) / delta).clamp(-1.0, 1.0);
                sum += i128::from(nearest_integer(clipped * ONE)) * i128::from(weight);
                total += weight;
            }
            Ok([sum as f64, total as f64])
        })?;
        let sums = peers.sum(sums.into_flattened())?;
        let step =
            |(centre, sums): (f64, &[f64; 2])| centre + delta * (sums[0] / sums[1].max(1.0) / ONE);
        Ok(centres.into_iter().zip(sums.as_chunks::<2>().0).map(step).collect())
    }

    /// Turns the Newton step for a group of rows into one that cannot overshoot wildly.
    pub fn safe_step(self, newton: f64) -> f64 {
        match self {
            // On these sides the exact minimiser is known, and is shorter than Newton's step.
            Self::Poisson if newton > 0.0 => newton.ln_1p(),
            Self::Gamma if newton < 0.0 => -(-newton).ln_1p(),
            // Newton's step for a class of probability p is up to 1 / p.
            Self::Logistic | Self::Softmax { .. } => newton.clamp(-10.0, 10.0),
            _ => newton,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::samples::Samples;
    use crate::data::table::{Table, Values};

    const LOSSES: [Loss; 11] = [
        Loss::SoftL1 { delta: 0.8 },
        Loss::Cauchy { delta: 0.8 },
        Loss::Squared,
        Loss::Absolute,
        Loss::Huber { delta: 0.8 },
        Loss::Quantile { level: 0.3 },
        Loss::Poisson,
        Loss::Gamma,
        Loss::Logistic,
        Loss::SquaredHinge,
        Loss::Softmax { classes: 3 },
    ];

    /// One row's loss and normaliser.
    fn value(loss: Loss, y: f64, raw: &[f64]) -> (f64, f64) {
        let raw: Vec<&[f64]> = raw.chunks(1).collect();
        let (mut normaliser, mut out) = ([0.0], [0.0]);
        loss.values(&[y], &raw, &mut normaliser, &mut out);
        (out[0], normaliser[0])
    }

    #[test]
    fn derivatives_equal_finite_differences() {
        const STEP: f64 = 1e-4;
        for loss in LOSSES {
            for (y, f) in [(1.0, -2.1), (1.0, 0.4), (1.0, 3.3), (0.0, 0.6), (0.0, -1.9)] {
                let y = if loss == Loss::Gamma { y + 0.5 } else { y };
                let at = |f: f64| value(loss, y, &[f, 0.2, -0.7][..loss.outputs()]);
                let (mut g, mut h) = ([0.0], [0.0]);
                loss.derivatives(0, &[y], &[f], &[at(f).1], &mut g, &mut h);
                let (low, middle, high) = (at(f - STEP).0, at(f).0, at(f + STEP).0);
                assert!((g[0] - (high - low) / (2.0 * STEP)).abs() < 1e-6, "{loss:?} {y} {f}");
                let curvature = (high - 2.0 * middle + low) / (STEP * STEP);
                let expected = if loss.needs_residuals() { 1.0 } else { curvature };
                assert!((h[0] - expected).abs() < 1e-5, "{loss:?} {y} {f}");
            }
        }
    }

    #[test]
    fn the_baseline_beats_its_neighbours() {
        let weights = [1.0, 2.5, 0.5, 3.0, 1.0];
        let column = ndarray::arr1(&weights);
        let table = Table::Columns(vec![Values::F64(column.view())]);
        for loss in
            LOSSES.into_iter().filter(|it| !matches!(it, Loss::SoftL1 { .. } | Loss::Cauchy { .. }))
        {
            let targets = match loss {
                Loss::Logistic | Loss::SquaredHinge => [0.0, 1.0, 1.0, 0.0, 0.0],
                Loss::Softmax { .. } => [0.0, 1.0, 2.0, 0.0, 2.0],
                _ => [0.5, 0.7, 1.1, 1.2, 0.6],
            };
            let samples = Samples::new(&table, None, &targets, Some(&weights)).unwrap();
            let total = |shift: f64| -> f64 {
                let mut raw = loss.baseline(&targets, &samples.weights);
                raw[0] += shift;
                targets.iter().zip(weights).map(|(&y, w)| w * value(loss, y, &raw).0).sum()
            };
            assert!(total(0.0) <= total(1e-3).min(total(-1e-3)) + 1e-15, "{loss:?}");
        }
    }
}
