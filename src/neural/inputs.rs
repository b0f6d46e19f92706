//! Rows as a network reads them.

use serde::{Deserialize, Serialize};

use crate::data::design::Matrix;
use crate::data::points::Points;
use crate::data::samples::Samples;
use crate::data::shard::Merge;
use crate::data::table::{Rows, Table};
use crate::error::Result;
use crate::math::simd::vectorized;
use crate::prepare::survey::{Survey, survey};
use crate::runtime::{Context, reserve_memory, zeroed};

/// What is known of some columns from all the rows so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standards {
    /// Sparse columns are not centred, and only their ranges are known.
    pub is_sparse: bool,
    pub surveys: Vec<Survey>,
}

/// A column's standard form is `(value - centre) * factor`.
#[derive(Clone, Default)]
pub struct Scaling {
    pub is_sparse: bool,
    pub centres: Vec<f64>,
    /// Zero for a constant.
    pub factors: Vec<f64>,
}

impl Standards {
    pub fn absorb(&mut self, context: &Context, samples: &Samples) -> Result<()> {
        let width = samples.table.n_columns();
        self.surveys.resize(width, Survey::default());
        if self.is_sparse {
            let points = Points::gather(context, samples.table, &samples.rows, true)?;
            for (&column, value) in
                points.entries().iter().flat_map(|it| &it.1).zip(points.values())
            {
                let high = &mut self.surveys[column as usize].high;
                *high = high.max(value.abs());
            }
            return Ok(());
        }
        let found = survey(context, samples, &vec![0; width])?;
        let is_odd = |it: &Survey| {
            it.missing > 0.0
                || (it.high > it.low && !(1e-140..=1e140).contains(&(it.high - it.low)))
        };
        let suspects = (0..width).filter(|&it| is_odd(&found[it])).collect::<Vec<_>>();
        if !suspects.is_empty() {
            Matrix::plain(samples.table).inspect(&samples.rows, suspects, true)?;
        }
        self.absorb_surveys(found, samples.weights.unit);
        Ok(())
    }

    /// `unit` is the caller's weight that one stands for in them.
    pub fn absorb_surveys(&mut self, mut found: Vec<Survey>, unit: f64) {
        self.surveys.resize(found.len(), Survey::default());
        found.iter_mut().for_each(|it| it.present *= unit);
        self.surveys.merge(found);
    }

    /// A rare column's values would be huge in units of its deviation, so its unit is at least a
    /// tenth of its reach.
    pub fn scaling(&self) -> Scaling {
        let unit = |it: &Survey| {
            if self.is_sparse {
                it.high
            } else {
                it.deviation.max(0.1 * (it.high - it.mean).max(it.mean - it.low))
            }
        };
        let factor =
            |it: &Survey| if it.high > it.low && unit(it) > 1e-300 { 1.0 / unit(it) } else { 0.0 };
        let (centres, factors) = self.surveys.iter().map(|it| (it.mean, factor(it))).unzip();
        Scaling { is_sparse: self.is_sparse, centres, factors }
    }
}

pub enum Inputs {
    /// Rows of this length, each of which ends in a one for the biases.
    Dense(usize, Vec<f32>),
    /// Where each row starts, and each entry's column and value, the one included.
    Sparse(Vec<usize>, Vec<(u32, f32)>),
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
                    (column, (value * self.factors[column as usize]) as f32)
                }));
                entries.push((width as u32, 1.0));
                starts.push(entries.len());
            }
            return Ok(Inputs::Sparse(starts, entries));
        }
        reserve_memory(4.0 * count as f64 * width as f64, || {
            format!("Holding {count} rows of {width} columns")
        })?;
        let (mut values, step) = (zeroed(count * (width + 1)), 8_192usize.div_ceil(width));
        context.map(values.chunks_mut(step * (width + 1)).enumerate(), count * width, |(part, out)| {
            let points = Points::gather(context, table, &rows.slice(part * step..count.min((part + 1) * step)), false)?;
            vectorized!(_ => for (out, row) in out.chunks_exact_mut(width + 1).zip(points.values().chunks_exact(width)) {
                for ((out, value), (centre, factor)) in out.iter_mut().zip(row).zip(self.centres.iter().zip(&self.factors)) {
                    *out = ((value - centre) * factor) as f32;
                }
                out[width] = 1.0;
            });
            Ok(())
        })?;
        Ok(Inputs::Dense(width + 1, values))
    }
}
