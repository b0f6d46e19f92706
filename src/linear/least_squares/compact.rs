//! A copy of a small sparse design, laid out for many passes over it.

use crate::data::compressed::Compressed;
use crate::data::design::Design;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::linear::scatter::Scatter;
use crate::math::dense::mirror;
use crate::math::sparse::{add_at, dot_at, prefetch_entries};
use crate::math::vector::dot;
use crate::runtime::{Context, zeroed};

/// Whether summing all of XᵀX takes at most four products for each of its entries.
pub fn has_few_products(design: &Design) -> bool {
    design.n_rows * design.matrix.row_size().pow(2) <= 4 * design.n_features().pow(2)
}

/// The rows, each times the root of its weight. They are in order of length, so that the processor
/// foresees where each one ends.
pub struct Compact<'a> {
    centred: &'a Centred<'a>,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    roots: Vec<f64>,
}

impl<'a> Compact<'a> {
    /// None unless the design is sparse.
    pub fn new(centred: &'a Centred<'a>) -> Option<Self> {
        let (design, rows) = (centred.design, centred.design.rows());
        let stored = |row: usize| design.matrix.stored(rows.get(row));
        let length = |row: usize| stored(row).map(|it| (it.0.len(), row));
        let mut order: Vec<_> = (0..design.n_rows).map(length).collect::<Option<_>>()?;
        order.sort_by_key(|it| it.0);
        let count = order.iter().map(|it| it.0).sum();
        let (columns, values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut all = Self { centred, starts: vec![0], columns, values, roots: Vec::new() };
        for (_, row) in order {
            let ((columns, values), root) = (stored(row)?, centred.roots[row]);
            all.columns.extend_from_slice(columns);
            all.values.extend(values.iter().map(|it| it * root));
            all.starts.push(all.columns.len());
            all.roots.push(root);
        }
        Some(all)
    }

    #[inline(always)]
    fn row(&self, row: usize) -> (&[u32], &[f64]) {
        let own = self.starts[row]..self.starts[row + 1];
        (&self.columns[own.clone()], &self.values[own])
    }

    /// What [`Centred::gram_times`] gives.
    pub fn gram_times(&self, coefficients: &[f64]) -> Vec<f64> {
        let means = &self.centred.means;
        let (coefficients, level) = (&coefficients[..means.len()], dot(coefficients, means));
        let (mut out, mut total) = (vec![0.0; means.len()], 0.0);
        for (row, root) in self.roots.iter().enumerate() {
            // SAFETY: `Sparse::new` checked the columns, and both vectors have one value for each.
            unsafe {
                let fitted = dot_at(-level * root, self.row(row), coefficients);
                add_at(&mut out, fitted, self.row(row));
                total += fitted * root;
            }
        }
        out.iter_mut().zip(means).for_each(|(it, mean)| *it -= total * mean);
        out
    }

    /// What [`Scatter::new`] gives for one target. Each row of XᵀX is finished within the cache.
    pub fn scatter(&self, context: &Context) -> Result<Scatter> {
        const BAND: usize = 32;
        let Centred { design, moments, means, .. } = self.centred;
        let (p, weight) = (means.len(), design.weights.total);
        // Mirroring one triangle pays only if it saves many products.
        let is_whole = has_few_products(design);
        let entries = (0..self.roots.len()).flat_map(|row| {
            let (columns, values) = self.row(row);
            columns.iter().zip(values).zip(0..).map(move |((&at, &it), earlier)| {
                (
                    at as usize,
                    (row as u32, if is_whole { columns.len() as u32 } else { earlier }, it),
                )
            })
        });
        let (holders, mut gram) = (Compressed::from_pairs(p, entries), zeroed(p * p));
        context.map(gram.chunks_mut(BAND * p).enumerate(), p * p, |(band, rows)| {
            for (j, out) in (band * BAND..).zip(rows.chunks_exact_mut(p)) {
                let others = &means[..if is_whole { p } else { j }];
                out.iter_mut().zip(others).for_each(|(it, mean)| *it = -(mean * means[j]) * weight);
                let own = holders.group(j);
                for (at, &(row, length, value)) in own.iter().enumerate() {
                    if let Some(later) = own.get(at + 3) {
                        prefetch_entries(self.row(later.0 as usize), 32);
                    }
                    let (columns, values) = self.row(row as usize);
                    // SAFETY: `Sparse::new` checked the columns, and `out` has one value for each.
                    unsafe { add_at(out, value, (&columns[..length as usize], values)) };
                }
                out[j] = moments.spread(j + 1);
            }
            Ok(())
        })?;
        if !is_whole {
            mirror(&mut gram, p);
        }
        let targets = self.centred.target(0);
        Ok(Scatter {
            weight,
            means: means.clone(),
            target_means: vec![self.centred.target_mean(0)],
            norms: moments.squares[1..=p].iter().map(|it| it.sqrt()).collect(),
            gram,
            cross: self.centred.first_correlations.clone(),
            target_squares: vec![dot(&targets, &targets)],
        })
    }
}
