//! States that emit symbols.

use std::sync::OnceLock;

use fearless_simd::{f64x8, prelude::*};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Density, Observations, reestimate};
use crate::error::{Result, ensure};
use crate::math::elementary::ln;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES, padded, scale};
use crate::runtime::random::Generator;
use crate::runtime::reserve_memory;
use crate::sequence::lattice::FLOOR;

#[derive(Clone, Serialize, Deserialize)]
pub struct Categorical {
    pub n_symbols: usize,
    /// A row for each state. A symbol that no state emits counts as missing.
    #[serde(with = "crate::storage::packed")]
    pub probabilities: Vec<f64>,
}

impl Categorical {
    /// The number of symbols to fit: `wanted`, or as many as the data needs.
    pub fn size(data: &Observations, n_states: usize, wanted: Option<usize>) -> Result<usize> {
        let found = data.n_columns;
        ensure!(found == 1, Invalid, "X must have one column, of symbols, but it has {found}.");
        let needed = data.count_symbols()?;
        let n_symbols = wanted.unwrap_or(needed);
        ensure!(
            needed <= n_symbols,
            Invalid,
            "X has the symbol {}, but n_features or emissionprob_ allows only {n_symbols}, from 0.",
            needed - 1
        );
        let table = || format!("A table of {n_states} states by {n_symbols} symbols, from 0,");
        reserve_memory(100.0 * padded(n_states) as f64 * n_symbols as f64, table)?;
        ensure!(n_symbols <= u32::MAX as usize, Invalid, "{} is too large.", table());
        Ok(n_symbols)
    }

    /// The symbols' frequencies, which a generator shakes differently for each state.
    pub(super) fn near(
        counts: &[f64],
        n_states: usize,
        mut random: Option<&mut Generator>,
    ) -> Self {
        let mut probabilities = counts.repeat(n_states);
        for row in probabilities.chunks_mut(counts.len()) {
            if let Some(random) = &mut random {
                row.iter_mut().for_each(|it| *it *= random.random_range(0.05..1.0));
            }
            scale(row, 1.0 / row.iter().sum::<f64>());
        }
        Self { n_symbols: counts.len(), probabilities }
    }

    /// `sums` is a tally, `added` is what a prior adds to each count, and `totals` is positive for the
    /// symbols that occur or have a prior.
    pub(super) fn reestimate(&mut self, sums: &[f64], added: &[f64], totals: &[f64]) {
        let (n_symbols, width) = (self.n_symbols, sums.len() / (self.n_symbols + 1));
        for (state, row) in self.probabilities.chunks_mut(n_symbols).enumerate() {
            let counts = (0..n_symbols).map(|symbol| sums[symbol * width + state]);
            let added = added.get(state * n_symbols..).unwrap_or_default();
            reestimate(row, counts, added);
            for (it, &total) in row.iter_mut().zip(totals) {
                *it = if total == 0.0 && *it <= FLOOR { 0.0 } else { *it };
            }
        }
    }
}

/// Tables with a padded row for each symbol, and a last for one that is missing.
pub(super) struct Symbols {
    width: usize,
    probabilities: Aligned,
    /// One over each row's largest probability, and the log of that probability.
    scales: Vec<(f64, f64)>,
    scores: OnceLock<Aligned>,
}

impl Symbols {
    pub fn new(&Categorical { n_symbols, probabilities: ref by_state }: &Categorical) -> Self {
        let n_states = by_state.len() / n_symbols;
        let width = padded(n_states);
        let mut probabilities = Aligned::zeros((n_symbols + 1) * width);
        let scales = probabilities.chunks_exact_mut(width).enumerate().map(|(symbol, row)| {
            let (row, mut most) = (&mut row[..n_states], 0.0);
            if symbol < n_symbols {
                for (state, it) in row.iter_mut().enumerate() {
                    *it = by_state[state * n_symbols + symbol];
                    most = if *it > most { *it } else { most };
                }
            }
            if most < f64::MIN_POSITIVE {
                row.fill(1.0);
                most = 1.0;
            }
            (1.0 / most, ln(most))
        });
        Self { width, scales: scales.collect(), probabilities, scores: OnceLock::new() }
    }

    #[inline(always)]
    fn row_of(&self, symbol: f64) -> usize {
        let missing = self.scales.len() - 1;
        if symbol < missing as f64 { symbol as u32 as usize } else { missing }
    }
}

impl Density for Symbols {
    fn fill(&self, symbols: &[f64], rows: &mut [f64]) {
        let scores: &[f64] = self.scores.get_or_init(|| {
            let mut scores = self.probabilities.clone();
            scores.iter_mut().for_each(|it| *it = it.ln());
            scores
        });
        vectorized!(simd => for (&symbol, row) in symbols.iter().zip(rows.chunks_exact_mut(self.width)) {
            let scores = scores[self.row_of(symbol) * self.width..].as_chunks::<LANES>().0.iter();
            for (out, scores) in row.as_chunks_mut::<LANES>().0.iter_mut().zip(scores) {
                // An addition keeps this short copy from becoming a call.
                (f64x8::from_slice(simd, scores) + 0.0).store_slice(out);
            }
        })
    }

    fn weigh(&self, symbols: &[f64], rows: &mut [f64], shifts: &mut [f64]) {
        let rows = rows.chunks_exact_mut(self.width).zip(shifts);
        vectorized!(simd => for (&symbol, (row, shift)) in symbols.iter().zip(rows) {
            let at = self.row_of(symbol);
            let scale;
            (scale, *shift) = self.scales[at];
            let probabilities = self.probabilities[at * self.width..].as_chunks::<LANES>().0.iter();
            for (out, it) in row.as_chunks_mut::<LANES>().0.iter_mut().zip(probabilities) {
                (f64x8::from_slice(simd, it) * scale).max(FLOOR).store_slice(out);
            }
        })
    }

    fn cost(&self, _: bool) -> usize {
        self.width / LANES
    }

    fn tally_size(&self) -> usize {
        self.probabilities.len()
    }

    fn tally(&self, symbols: &[f64], marginals: &[f64], sums: &mut [f64]) {
        vectorized!(simd => for (&symbol, row) in symbols.iter().zip(marginals.chunks_exact(self.width)) {
            let sums = sums[self.row_of(symbol) * self.width..].as_chunks_mut::<LANES>().0.iter_mut();
            for (it, sums) in row.as_chunks::<LANES>().0.iter().zip(sums) {
                (f64x8::from_slice(simd, it) + f64x8::from_slice(simd, sums)).store_slice(sums);
            }
        })
    }
}
