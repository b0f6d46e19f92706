//! From an SVM's decision values to probabilities.

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use super::model::pairs;
use crate::data::design::Design;
use crate::data::samples::Samples;
use crate::data::table::{Table, Values};
use crate::error::Result;
use crate::linear::classify::{self, Params};
use crate::loss::{Loss, Penalty};
use crate::math::cholesky::GrowingCholesky;
use crate::math::elementary::sigmoid;
use crate::optim::Limits;
use crate::optim::smooth::Method;
use crate::runtime::Context;

/// The log odds of a pair's first class, as a line in its decision value.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sigmoid {
    pub level: f64,
    pub slope: f64,
}

/// A held-out decision value, whether the row is of the first class, and its weight.
pub type Held = (f64, bool, f64);

impl Sigmoid {
    /// Platt's (1999) fit, whose softened targets keep it finite on separated rows.
    pub fn fit(context: &Context, held: &[Held]) -> Result<Self> {
        let total = |side: bool| held.iter().filter(|it| it.1 == side).map(|it| it.2).sum::<f64>();
        let doubts = [false, true].map(|side| 1.0 / (total(side) + 2.0));
        let (mut values, mut targets, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for &(value, side, weight) in held {
            let doubt = doubts[usize::from(side)];
            values.extend([if value.abs() < 1e-100 { 0.0 } else { value.clamp(-1e100, 1e100) }; 2]);
            targets.extend([f64::from(side), f64::from(!side)]);
            weights.extend([weight * (1.0 - doubt), weight * doubt]);
        }
        let table = Table::Columns(vec![Values::F64(ArrayView1::from(&values))]);
        let design = Design::new(&Samples::new(&table, None, &targets, Some(&weights))?, true);
        let params = Params { method: Method::Newton, limits: Limits::new(1e-5, 100) };
        let line = classify::fit(
            context,
            (&design, None),
            (Loss::Logistic, Penalty { l1: 0.0, l2: 1e-9 }),
            params,
            None,
        )?
        .rows;
        // Held-out values of a useless model fall as the class rises, since each fold lacks what it tests.
        let prior = ((total(true) + 1.0) / (total(false) + 1.0)).ln();
        Ok(if line[1] > 0.0 {
            Self { level: line[0], slope: line[1] }
        } else {
            Self { level: prior, slope: 1e-6 }
        })
    }
}

/// The p that sums to one and minimises Σ (rⱼᵢ pᵢ - rᵢⱼ pⱼ)², where rᵢⱼ is the chance that i beats j
/// (Wu, Lin and Weng 2004). With Q that quadratic form, p is proportional to (Q + 11ᵀ)⁻¹ 1.
pub fn couple(sigmoids: &[Sigmoid], values: &[f64], n_classes: usize) -> Vec<f64> {
    let mut chances =
        sigmoids.iter().zip(values).map(|(it, value)| sigmoid(it.level + it.slope * value));
    if n_classes == 2 {
        return chances.next().map_or(Vec::new(), |(first, second)| vec![first, second]);
    }
    let mut form = vec![1.0; n_classes * n_classes];
    for ((a, b), (wins, loses)) in pairs(n_classes).zip(chances) {
        let (wins, loses) = (wins.max(1e-7), loses.max(1e-7));
        form[a * n_classes + a] += loses * loses;
        form[b * n_classes + b] += wins * wins;
        form[b * n_classes + a] -= wins * loses;
    }
    let (mut factor, mut shares) = (GrowingCholesky::default(), vec![1.0; n_classes]);
    for (i, row) in form.chunks_exact(n_classes).enumerate() {
        factor.push(&mut row[..i].to_vec(), row[i], 0.0);
    }
    factor.solve(&mut shares);
    let total: f64 = shares.iter().map(|it| it.max(1e-16)).sum();
    shares.into_iter().map(|it| it.max(1e-16) / total).collect()
}
