//! Distances.

use serde::{Deserialize, Serialize};

use crate::data::points::Point;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Euclidean,
    Manhattan,
    Chebyshev,
    Minkowski(f64),
    /// Between rows of length one or zero. A row of zeros is at a right angle to all.
    Cosine,
}

/// A way to add up differences that is never above the reduced distance.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    Squares,
    Sum,
    Largest,
}

impl Norm {
    #[inline(always)]
    pub fn add(self, all: f64, difference: f64) -> f64 {
        match self {
            Self::Squares => all + difference * difference,
            Self::Sum => all + difference.abs(),
            Self::Largest => all.max(difference.abs()),
        }
    }
}

/// The low bits of a cosine distance, which come from scaling rows to length one. They are rounded
/// away so that equal angles tie, and set in the reduced distance so that it stays above its norm.
const NOISE: u64 = 0xFF;

pub fn is_blank(point: Point) -> bool {
    point.values.iter().all(|&it| it == 0.0)
}

impl Metric {
    pub fn norm(self) -> Norm {
        match self {
            Self::Euclidean | Self::Cosine => Norm::Squares,
            Self::Manhattan => Norm::Sum,
            Self::Chebyshev | Self::Minkowski(_) => Norm::Largest,
        }
    }

    /// Whether its norm is the reduced distance itself.
    pub fn is_its_norm(self) -> bool {
        !matches!(self, Self::Minkowski(_) | Self::Cosine)
    }

    /// A number that orders like the distance.
    pub fn reduced(self, a: Point, b: Point) -> f64 {
        let largest = || a.fold_differences(b, |all, it| Norm::Largest.add(all, it));
        match self {
            Self::Euclidean => a.squared_distance(b),
            Self::Cosine => {
                let square = if is_blank(a) || is_blank(b) { 2.0 } else { a.squared_distance(b) };
                f64::from_bits((square.to_bits() + NOISE / 2) | NOISE)
            }
            Self::Manhattan => a.fold_differences(b, |all, it| Norm::Sum.add(all, it)),
            Self::Chebyshev => largest(),
            Self::Minkowski(p) => {
                let power = |it: f64| {
                    if p.fract() == 0.0 && p < 64.0 { it.powi(p as i32) } else { it.powf(p) }
                };
                let in_units =
                    |unit: f64| a.fold_differences(b, |sum, it| sum + power((it / unit).abs()));
                let (largest, sum) = (largest(), in_units(1.0));
                // Powers that leave the range of f64 are taken again, relative to the largest.
                let is_safe = largest == 0.0 || (1e-280..1e280).contains(&sum);
                largest.max(if is_safe {
                    sum.powf(1.0 / p)
                } else {
                    largest * in_units(largest).powf(1.0 / p)
                })
            }
        }
    }

    pub fn distance(self, reduced: f64) -> f64 {
        match self {
            Self::Euclidean => reduced.sqrt(),
            Self::Cosine => 0.5 * f64::from_bits(reduced.to_bits() & !NOISE),
            _ => reduced,
        }
    }

    /// A reduced distance that is not below that of any row within `radius`.
    pub fn reach(self, radius: f64) -> f64 {
        match self {
            Self::Euclidean => radius * radius * (1.0 + 1e-15),
            Self::Cosine => 2.0 * radius * (1.0 + 1e-12) + f64::MIN_POSITIVE,
            _ => radius,
        }
    }
}
