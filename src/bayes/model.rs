//! The log-likelihood of each class, as a sum over columns. A missing value adds nothing.

use fearless_simd::{f64x8, prelude::*};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::points::copy_rows;
use crate::data::table::{Rows, Table};
use crate::error::{Error, Result, ensure};
use crate::loss::Link;
use crate::math::outputs::{first_largest, interleave};
use crate::math::simd::vectorized;
use crate::math::vector::{LANES, padded};
use crate::runtime::{Context, reserve_memory, zeroed};
use crate::storage::Stored;

/// What a column adds, from its rows of the table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// With z = `(value - origin) * scale`, the third row less the square of (z - first) · second.
    Normal {
        origin: f64,
        scale: f64,
    },
    /// The value times its row.
    Count,
    /// The first row above this threshold, and the second if missing. The priors hold the rest.
    Flag(f64),
    /// The row of whichever of these the value is.
    Pair(f64, f64),
    /// The row of the value's level, of which there are this many.
    Level(u32),
    Nothing,
}

impl Term {
    fn n_rows(self) -> usize {
        match self {
            Self::Normal { .. } => 3,
            Self::Count => 1,
            Self::Flag(_) | Self::Pair(..) => 2,
            Self::Level(count) => count as usize,
            Self::Nothing => 0,
        }
    }

    /// `row` gives one of its rows.
    #[inline(always)]
    fn add<S: Simd>(self, value: f64, sum: f64x8<S>, row: impl Fn(usize) -> f64x8<S>) -> f64x8<S> {
        match self {
            Self::Flag(threshold) if value > threshold => sum + row(0),
            Self::Flag(_) if value.is_nan() => sum + row(1),
            _ if value.is_nan() => sum,
            Self::Normal { origin, scale } => {
                let distance = (row(0) - (value - origin) * scale) * row(1);
                sum + (row(2) - distance * distance)
            }
            Self::Count => sum + row(0) * value,
            Self::Pair(low, high) if value == low || value == high => {
                sum + row(usize::from(value == high))
            }
            Self::Level(count) if (0.0..f64::from(count)).contains(&value) => {
                sum + row(value as usize)
            }
            _ => sum,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct Scorer {
    /// Logarithms, as all the table's probabilities are.
    priors: Vec<f64>,
    terms: Vec<Term>,
    /// Rows of a value for each class, one term's after another, and then a vector of zeros.
    table: Vec<f64>,
    #[serde(skip)]
    starts: Vec<usize>,
    /// The term of every column, if they all have the same and it adds nothing for a zero.
    #[serde(skip)]
    shared: Option<Term>,
}

#[derive(Deserialize)]
struct Parts {
    priors: Vec<f64>,
    terms: Vec<Term>,
    table: Vec<f64>,
}

impl TryFrom<Parts> for Scorer {
    type Error = Error;

    fn try_from(Parts { priors, terms, table }: Parts) -> Result<Self> {
        let mut end = 0usize;
        let start = |term: &Term| {
            let start = end;
            end = end.saturating_add(term.n_rows().saturating_mul(priors.len()));
            start
        };
        let starts = terms.iter().map(start).collect();
        ensure!(
            priors.len() > 1 && !terms.is_empty() && end.saturating_add(LANES) == table.len(),
            Damaged,
            "its table does not match its columns"
        );
        let skips_zeros = matches!(terms[0], Term::Count | Term::Flag(0.0..))
            && terms.iter().all(|it| *it == terms[0]);
        Ok(Self { shared: skips_zeros.then_some(terms[0]), priors, terms, table, starts })
    }
}

impl Stored for Scorer {
    /// Deserialising has checked it.
    fn validate(&self) -> Result<()> {
        Ok(())
    }
}

impl Scorer {
    pub fn new(priors: Vec<f64>, terms: Vec<Term>, mut table: Vec<f64>) -> Result<Self> {
        table.extend([0.0; LANES]);
        Parts { priors, terms, table }.try_into()
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn n_classes(&self) -> usize {
        self.priors.len()
    }

    /// The joint log-likelihoods of some rows, one class after another.
    fn joint(&self, table: &Table, rows: std::ops::Range<usize>) -> Result<Vec<f64>> {
        let (width, n_classes, n_rows) = (self.terms.len(), self.n_classes(), rows.len());
        let (mut out, mut block, mut oddity) =
            (vec![0.0; padded(n_classes) * n_rows], Vec::new(), None);
        let sparse = if let Table::Sparse(sparse) = table {
            self.shared.map(|term| (sparse, term))
        } else {
            None
        };
        if sparse.is_none() {
            block.resize(n_rows * width, 0.0);
            copy_rows(table, &Rows::Range(rows.clone()), &mut block);
            if vectorized!(_ => block.iter().fold(false, |any, it| any | it.is_infinite())) {
                oddity = block
                    .iter()
                    .position(|it| it.is_infinite())
                    .map(|at| (at % width, f64::INFINITY));
            }
        }
        vectorized!(simd => for (first, out) in (0..).step_by(LANES).zip(out.chunks_exact_mut(LANES * n_rows)) {
            // Lanes beyond the last class read whatever follows, and are dropped.
            let load = |start: usize, row: usize| f64x8::from_slice(simd, &self.table[start + row * n_classes + first..][..LANES]);
            for (at, row) in rows.clone().enumerate() {
                let mut sum = f64x8::splat(simd, 0.0);
                if let Some((sparse, term)) = sparse {
                    sparse.visit(row, #[inline(always)] |column, value| {
                        if value.is_infinite() || (value < 0.0 && term == Term::Count) {
                            oddity = Some((column, value));
                        }
                        sum = term.add(value, sum, #[inline(always)] |it| load(column * term.n_rows() * n_classes, it));
                    });
                } else {
                    for (column, ((&value, &term), &start)) in block[at * width..].iter().zip(&self.terms).zip(&self.starts).enumerate() {
                        if matches!(term, Term::Count) && value < 0.0 {
                            oddity = Some((column, value));
                        }
                        sum = term.add(value, sum, #[inline(always)] |it| load(start, it));
                    }
                }
                (0..LANES.min(n_classes - first)).for_each(|lane| out[lane * n_rows + at] = sum[lane]);
            }
        });
        if let Some((column, value)) = oddity {
            return Err(if value.is_infinite() {
                Error::Infinite { column }
            } else {
                Error::Column { column, reason: "is negative, but the model takes it as a count." }
            });
        }
        out.truncate(n_classes * n_rows);
        // A row that is beyond all classes by the range of a float has nothing to go by but the priors.
        for (out, prior) in out.chunks_exact_mut(n_rows).zip(&self.priors) {
            out.iter_mut().for_each(|it| *it = it.max(-1e300) + prior);
        }
        Ok(out)
    }

    /// Calls `finish` with a block's joint log-likelihoods, and its part of a result of `width` columns.
    fn predict<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&mut [f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let (n_rows, n_columns) = (table.n_rows(), self.terms.len());
        ensure!(
            table.n_columns() == n_columns,
            Invalid,
            "X has {} columns; expected {n_columns}.",
            table.n_columns()
        );
        reserve_memory(8.0 * n_rows as f64 * width as f64, || format!("Predicting {n_rows} rows"))?;
        let is_sparse = self.shared.is_some() && matches!(table, Table::Sparse(_));
        let (mut all, step) = (
            zeroed(n_rows * width),
            if is_sparse { 256 } else { (8_192 / n_columns).clamp(4, 256) },
        );
        context.map(
            all.chunks_mut(step * width).enumerate(),
            table.size() * self.n_classes().div_ceil(LANES),
            |(part, out)| {
                let count = out.len() / width;
                finish(&mut self.joint(table, part * step..part * step + count)?, count, out);
                Ok(())
            },
        )?;
        Ok(Array2::from_shape_vec((n_rows, width), all).expect("the length matches"))
    }

    pub fn raw(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_classes(), interleave)
    }

    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_classes(), |joint, count, out| {
            // Far from zero, the softmax would lose the digits that make a row add up to one.
            let mut largest = joint[..count].to_vec();
            joint.chunks_exact(count).for_each(|own| {
                largest.iter_mut().zip(own).for_each(|(top, &it)| *top = top.max(it))
            });
            joint
                .chunks_exact_mut(count)
                .for_each(|own| own.iter_mut().zip(&largest).for_each(|(it, top)| *it -= top));
            interleave(&mut Link::Softmax.respond(joint, count), count, out)
        })
    }

    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.predict(context, table, 1, first_largest)
    }
}
