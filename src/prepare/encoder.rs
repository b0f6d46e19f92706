//! A raw table as a matrix of finite numbers.

use std::f64::consts::TAU;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::table::{Rows, Selection, Table};
use crate::error::{Error, Result, ensure};
use crate::math::elementary::power_of_two_below;
use crate::runtime::Context;
use crate::storage::Stored;
use crate::storage::records::{Record, take, whole};

/// How one column becomes several.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    /// The standardised value, then a sine and a cosine for each cycle, then perhaps a mark of a
    /// missing value, for which all the others are zero.
    Number {
        mean: f64,
        /// Zero for a constant, which is encoded as zero.
        deviation: f64,
        /// Each has a period, and how far into it the value zero lies.
        cycles: Vec<(f64, f64)>,
        marks_missing: bool,
    },
    /// For each level and then for a missing value, which of `width` outputs is one, if any.
    Category { places: Vec<Option<u32>>, width: u32 },
}

/// A number has 0, or 1 if it marks missing values, its count of cycles, its mean and deviation, and
/// the cycles. A category has 2, its count of places, its width, and the places, with -1 for none.
impl Record for Encoding {
    fn write(&self, out: &mut Vec<f64>) {
        match *self {
            Self::Number { mean, deviation, ref cycles, marks_missing } => {
                out.extend([marks_missing.into(), cycles.len() as f64, mean, deviation]);
                cycles.iter().for_each(|&(period, phase)| out.extend([period, phase]));
            }
            Self::Category { ref places, width } => {
                out.extend([2.0, places.len() as f64, width.into()]);
                out.extend(places.iter().map(|it| it.map_or(-1.0, f64::from)));
            }
        }
    }

    fn read(numbers: &mut &[f64]) -> Option<Self> {
        let [kind, count] = take(numbers)?.map(whole);
        match (kind?, count? as usize) {
            (kind @ (0 | 1), count) => {
                let [mean, deviation] = take(numbers)?;
                let pairs = numbers.split_off(..count.checked_mul(2)?)?.as_chunks::<2>().0;
                let cycles = pairs.iter().map(|&[period, phase]| (period, phase)).collect();
                Some(Self::Number { mean, deviation, cycles, marks_missing: kind == 1 })
            }
            (2, count) => {
                let width = whole(*numbers.split_off_first()?)?;
                let place = |&it: &f64| if it == -1.0 { Some(None) } else { whole(it).map(Some) };
                let places =
                    numbers.split_off(..count)?.iter().map(place).collect::<Option<_>>()?;
                Some(Self::Category { places, width })
            }
            _ => None,
        }
    }
}

impl Encoding {
    fn width(&self) -> usize {
        match self {
            Self::Number { cycles, marks_missing, .. } => {
                1 + 2 * cycles.len() + usize::from(*marks_missing)
            }
            Self::Category { width, .. } => *width as usize,
        }
    }

    /// Writes over zeros. Each of `rows` starts at this column's first output. Returns whether all
    /// that it wrote is finite.
    fn encode<'a>(&self, values: &[f64], rows: impl Iterator<Item = &'a mut [f64]>) -> bool {
        let (rows, mut is_finite) = (rows.zip(values), true);
        match self {
            Self::Category { places, .. } => rows.for_each(|(out, &code)| {
                let missing = places.len() - 1;
                if let Some(place) =
                    places[if code >= 0.0 { missing.min(code as usize) } else { missing }]
                {
                    out[place as usize] = 1.0;
                }
            }),
            &Self::Number { mean, deviation, ref cycles, marks_missing } => {
                // A power of two goes first, so that neither difference nor reciprocal overflows.
                let coarse =
                    if deviation > 0.0 { 1.0 / power_of_two_below(deviation) } else { 0.0 };
                let fine = if deviation > 0.0 { 1.0 / (deviation * coarse) } else { 0.0 };
                rows.for_each(|(out, &value)| {
                    if value.is_nan() {
                        if marks_missing {
                            out[1 + 2 * cycles.len()] = 1.0;
                        }
                        return;
                    }
                    out[0] = (value * coarse - mean * coarse) * fine;
                    is_finite &= out[0].is_finite();
                    for (out, (period, phase)) in
                        out[1..].as_chunks_mut::<2>().0.iter_mut().zip(cycles)
                    {
                        let turns = (value + phase) / period;
                        (out[0], out[1]) = (TAU * (turns - turns.floor())).sin_cos();
                    }
                });
            }
        }
        is_finite
    }
}

#[derive(Serialize, Deserialize)]
pub struct Encoder {
    #[serde(with = "crate::storage::records")]
    pub columns: Vec<Encoding>,
}

impl Stored for Encoder {
    fn validate(&self) -> Result<()> {
        let is_sound = |encoding: &Encoding| match encoding {
            Encoding::Number { mean, deviation, cycles, .. } => {
                (mean.is_finite() && deviation.is_finite())
                    && cycles.iter().all(|(period, phase)| *period >= 1.0 && phase.is_finite())
            }
            Encoding::Category { places, width } => {
                (2..).contains(&places.len())
                    && (1..=places.len()).contains(&(*width as usize))
                    && places.iter().flatten().all(|place| place < width)
            }
        };
        ensure!(
            !self.columns.is_empty() && self.columns.iter().all(is_sound),
            Damaged,
            "a column's encoding is malformed"
        );
        Ok(())
    }
}

impl Encoder {
    pub fn width(&self) -> usize {
        self.columns.iter().map(Encoding::width).sum()
    }

    /// Each column's number of levels, or zero if it is numeric.
    pub fn levels(&self) -> Vec<usize> {
        let levels = |it: &Encoding| {
            if let Encoding::Category { places, .. } = it { places.len() - 1 } else { 0 }
        };
        self.columns.iter().map(levels).collect()
    }

    pub fn transform(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        let (n_rows, width) = (table.n_rows(), self.width());
        table.check(context, self.columns.len())?;
        let (all, step) = (Selection::all(self.columns.len()), (32_768 / width).clamp(32, 512));
        context.fill_rows((n_rows, width), (step, n_rows * width), |rows, out| {
            let (mut values, mut first, mut far) = (vec![0.0; rows.len()], 0, None);
            table.read(&all, &Rows::Range(rows), |column, stretch| {
                stretch.copy_to(&mut values);
                if !self.columns[column]
                    .encode(&values, out.chunks_exact_mut(width).map(|row| &mut row[first..]))
                {
                    far = Some(column);
                }
                first += self.columns[column].width();
            });
            let reason =
                "holds a value so far from those in training that standardising it overflows.";
            far.map_or(Ok(()), |column| Err(Error::Column { column, reason }))
        })
    }
}
