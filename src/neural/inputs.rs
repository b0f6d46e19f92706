//! Rows as a network reads them.

use serde::{Deserialize, Serialize};

use crate::data::copy::{check_usable, copy_rows};
use crate::data::design::Matrix;
use crate::data::points::Points;
use crate::data::samples::Samples;
use crate::data::shard::Merge;
use crate::data::table::{LARGEST, LEAST_SPREAD};
use crate::data::table::{Rows, Selection, Table};
use crate::error::Result;
use crate::math::simd::vectorized;
use crate::prepare::survey::{Survey, survey};
use crate::runtime::{Context, reserve_memory, zeroed};

/// Until a network has been shown this many rows, its standards follow them. After that they hold
/// still, since moving them would change what it has learnt.
const SETTLING_ROWS: u64 = 200;

/// What is known of some columns.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standards {
    /// If so, a column that is mostly zeros is not centred, and has only its `high`.
    pub is_sparse: bool,
    pub surveys: Vec<Survey>,
    pub rows_shown: u64,
}

/// A column's standard form is `(value - centre) * factor`.
#[derive(Clone, Default)]
pub struct Scaling {
    pub is_sparse: bool,
    pub centres: Vec<f64>,
    /// Zero for a constant.
    pub factors: Vec<f64>,
    /// The columns of a sparse table whose zeros do not stay zeros.
    centred: Vec<u32>,
}

/// A rare column's values would be huge in units of its deviation, so its unit is at least a tenth
/// of its reach. One that varies only by rounding is a constant.
fn factor(it: &Survey) -> f64 {
    let unit = if it.present == 0.0 {
        it.high
    } else {
        it.deviation.max(0.1 * (it.high - it.mean).max(it.mean - it.low))
    };
    if !it.is_constant() && unit > 1e-300 { 1.0 / unit } else { 0.0 }
}

fn survey_sparse(context: &Context, samples: &Samples, earlier: &[Survey]) -> Result<Vec<Survey>> {
    let (points, width) =
        (Points::gather(context, samples.table, &samples.rows, true)?, samples.table.n_columns());
    let (mut found, mut counts) = (vec![Survey::default(); width], vec![0; width]);
    for (&column, value) in points.entries().iter().flat_map(|it| &it.1).zip(points.values()) {
        found[column as usize].high = found[column as usize].high.max(value.abs());
        counts[column as usize] += 1;
    }
    let is_centred = |&at: &usize| {
        earlier.get(at).map_or(2 * counts[at] > samples.count(), |it| it.present > 0.0)
    };
    let (full, mut values) =
        (Selection::new((0..width).filter(is_centred).collect()), vec![0.0; samples.count()]);
    samples.table.read(&full, &samples.rows, |slot, stretch| {
        stretch.copy_to(&mut values);
        let mut weights: Vec<f64> =
            (0..samples.count()).map(|row| samples.weights.get(row)).collect();
        found[full.columns()[slot]] = Survey::of_numbers(&mut values, &mut weights);
    });
    Ok(found)
}

impl Standards {
    pub fn absorb(&mut self, context: &Context, samples: &Samples) -> Result<()> {
        let width = samples.table.n_columns();
        let found = if self.is_sparse {
            survey_sparse(context, samples, &self.surveys)
        } else {
            survey(context, samples, &vec![0; width])
        }?;
        let is_odd = |it: &Survey| {
            it.missing > 0.0
                || (it.high > it.low && !(LEAST_SPREAD..=LARGEST).contains(&(it.high - it.low)))
        };
        let suspects = (0..width).filter(|&it| is_odd(&found[it])).collect::<Vec<_>>();
        if !suspects.is_empty() {
            Matrix::plain(samples.table).inspect(&samples.rows, suspects, true)?;
        }
        self.absorb_surveys(found, samples.weights.unit);
        Ok(())
    }

    /// `unit` is the caller's weight that one stands for in them.
    pub fn absorb_surveys(&mut self, found: Vec<Survey>, unit: f64) {
        self.surveys.resize(found.len(), Survey::default());
        for (known, found) in self.surveys.iter_mut().zip(found) {
            if self.rows_shown < SETTLING_ROWS || factor(known) == 0.0 {
                let high =
                    if found.present == 0.0 { known.high.max(found.high) } else { found.high };
                known.merge(Survey { present: found.present * unit, high, ..found });
            }
        }
    }

    pub fn scaling(&self) -> Scaling {
        let (centres, factors) = self.surveys.iter().map(|it| (it.mean, factor(it))).unzip();
        let centred = (0..)
            .zip(&self.surveys)
            .filter(|it| self.is_sparse && it.1.mean != 0.0)
            .map(|it| it.0)
            .collect();
        Scaling { is_sparse: self.is_sparse, centres, factors, centred }
    }
}

pub enum Inputs {
    /// Rows of this length, each of which ends in a one for the biases.
    Dense(usize, Vec<f32>),
    /// Where each row starts, and each entry's column and value, the one included.
    Sparse(Vec<usize>, Vec<(u32, f32)>),
    /// Dense rows that were written straight into the first layer's values.
    InPlace,
}

impl Scaling {
    pub fn read(&self, context: &Context, table: &Table, rows: &Rows) -> Result<Inputs> {
        let (width, count) = (self.factors.len(), rows.count());
        if self.is_sparse {
            let points = Points::gather(context, table, rows, true)?;
            let (mut starts, mut entries) =
                (vec![0], Vec::with_capacity(points.values().len() + count));
            for point in (0..count).map(|it| points.get(it)) {
                let own = point.columns.unwrap_or_default().iter().zip(point.values);
                entries.extend(own.map(|(&column, value)| {
                    (
                        column,
                        ((value - self.centres[column as usize]) * self.factors[column as usize])
                            as f32,
                    )
                }));
                let offset = |at: usize| (-self.centres[at] * self.factors[at]) as f32;
                let absent = self
                    .centred
                    .iter()
                    .filter(|it| point.columns.unwrap_or_default().binary_search(it).is_err());
                entries.extend(absent.map(|&column| (column, offset(column as usize))));
                entries.push((width as u32, 1.0));
                starts.push(entries.len());
            }
            return Ok(Inputs::Sparse(starts, entries));
        }
        reserve_memory(4.0 * count as f64 * width as f64, || {
            format!("Holding {count} rows of {width} columns")
        })?;
        let (mut values, step) = (zeroed(count * (width + 1)), 8_192usize.div_ceil(width));
        let parts = values.chunks_mut(step * (width + 1)).enumerate();
        context.map(parts, count * width, |(part, out)| {
            let rows = rows.slice(part * step..count.min((part + 1) * step));
            self.write_dense((table, &rows), &mut Vec::new(), out, width + 1)
        })?;
        Ok(Inputs::Dense(width + 1, values))
    }

    /// Writes standardised rows, each followed by a one, `stride` apart.
    pub fn write_dense(
        &self,
        (table, rows): (&Table, &Rows),
        scratch: &mut Vec<f64>,
        out: &mut [f32],
        stride: usize,
    ) -> Result<()> {
        let width = self.factors.len();
        // A column-major table is best read a cache line of rows at a time.
        let step = (2_048 / width).max(8);
        for (part, out) in out.chunks_mut(step * stride).enumerate() {
            let rows = rows.slice(part * step..part * step + out.len() / stride);
            if matches!(table, Table::Sparse(_)) {
                scratch.clear();
            }
            scratch.resize(rows.count() * width, 0.0);
            copy_rows(table, &rows, scratch);
            check_usable(table, &rows, scratch)?;
            vectorized!(_ => for (out, row) in out.chunks_exact_mut(stride).zip(scratch.chunks_exact(width)) {
                for ((out, value), (centre, factor)) in out.iter_mut().zip(row).zip(self.centres.iter().zip(&self.factors)) {
                    *out = ((value - centre) * factor) as f32;
                }
                out[width] = 1.0;
            });
        }
        Ok(())
    }
}
