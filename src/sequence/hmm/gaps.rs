//! Rows with missing values under full covariances. Each pattern of gaps has its own factors.

use hashbrown::HashMap;

use super::factor::{Factor, factor_of, log_peak};
use super::gaussian::{Gaussian, triangular};

/// For vectors too short to repay a choice of SIMD level.
fn product(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

/// One state's distribution over the columns that are present.
struct Marginal {
    factor: Factor,
    peak: f64,
    /// Each gap's column, and how it depends on the whitened values that are present.
    gaps: Vec<(usize, Vec<f64>)>,
}

/// Sets `out` to the inverse of a factor times the values in some columns.
fn whiten(factor: &Factor, columns: &[usize], values: &[f64], out: &mut Vec<f64>) {
    out.clear();
    for (at, (row, &column)) in factor.iter().zip(columns).enumerate() {
        out.push((values[column] - product(row, out)) / row[at]);
    }
}

impl Marginal {
    fn new(covariances: &[f64], size: usize, present: &[usize]) -> Self {
        let factor = factor_of(covariances, size, present);
        let gaps = (0..size).filter(|it| present.binary_search(it).is_err()).map(|column| {
            let mut slopes = Vec::with_capacity(present.len());
            whiten(&factor, present, &covariances[column * size..], &mut slopes);
            (column, slopes)
        });
        Self { gaps: gaps.collect(), peak: log_peak(&factor), factor }
    }
}

pub(super) struct Gaps<'a> {
    model: &'a Gaussian,
    /// By the columns that are present.
    marginals: HashMap<Vec<usize>, Vec<Marginal>>,
}

impl<'a> Gaps<'a> {
    pub fn new(model: &'a Gaussian) -> Self {
        Self { model, marginals: HashMap::new() }
    }

    /// Calls `visit(state, marginal, deviations from the mean, whitened values)` on each state.
    fn visit(&mut self, row: &[f64], mut visit: impl FnMut(usize, &Marginal, &mut [f64], &[f64])) {
        let (model, size) = (self.model, row.len());
        let present: Vec<usize> = (0..size).filter(|&it| !row[it].is_nan()).collect();
        if !self.marginals.contains_key(&present) {
            let states = model.covariances.chunks(size * size);
            let marginals = states.map(|it| Marginal::new(it, size, &present)).collect();
            self.marginals.insert(present.clone(), marginals);
        }
        let (mut deviations, mut whitened) = (Vec::with_capacity(size), Vec::with_capacity(size));
        for (state, marginal) in self.marginals[&present].iter().enumerate() {
            deviations.clear();
            deviations.extend(row.iter().zip(&model.means[state * size..]).map(|(a, b)| a - b));
            whiten(&marginal.factor, &present, &deviations, &mut whitened);
            visit(state, marginal, &mut deviations, &whitened);
        }
    }

    /// Each state's log density of the values that are present.
    pub fn fill(&mut self, row: &[f64], scores: &mut [f64]) {
        self.visit(row, |state, marginal, _, whitened| {
            // An overflow can leave NaN.
            scores[state] =
                (marginal.peak - 0.5 * product(whitened, whitened)).max(f64::NEG_INFINITY);
        });
    }

    /// Expectations stand in for what is missing, so the tally is that of an exact EM step.
    pub fn tally(&mut self, row: &[f64], weights: &[f64], sums: &mut [f64]) {
        let (size, width, covariances) = (row.len(), weights.len(), &self.model.covariances);
        self.visit(row, |state, Marginal { gaps, .. }, deviations, whitened| {
            let mut add =
                |row: usize, value: f64| sums[row * width + state] += weights[state] * value;
            for (at, (i, slopes)) in gaps.iter().enumerate() {
                deviations[*i] = product(slopes, whitened);
                for (j, others) in &gaps[..=at] {
                    let unexplained =
                        covariances[(state * size + i) * size + j] - product(slopes, others);
                    add(2 * size + triangular(*i, *j), unexplained);
                }
            }
            for (i, &deviation) in deviations.iter().enumerate() {
                add(i, 1.0);
                add(size + i, deviation);
                (0..=i).for_each(|j| add(2 * size + triangular(i, j), deviation * deviations[j]));
            }
        });
    }
}
