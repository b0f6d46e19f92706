//! Sums of gradients in fixed point.

use std::ops::{Add, AddAssign, Sub};

use bytemuck::{Pod, Zeroable};

use crate::data::shard::Merge;
use crate::math::elementary::power_of_two_below;

/// The gradient, Hessian and count of some rows, which one 128-bit addition accumulates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Cell {
    pub gradient: i64,
    /// The Hessian in the high bits and the count in the low ones; see [`Scale::count_bits`].
    pub mass: u64,
}

impl Add for Cell {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { gradient: self.gradient + other.gradient, mass: self.mass + other.mass }
    }
}

impl Sub for Cell {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { gradient: self.gradient - other.gradient, mass: self.mass - other.mass }
    }
}

impl AddAssign for Cell {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Merge for Cell {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

/// Σ w g² in the high half and Σ w in the low half, from which a leaf's noise level follows.
pub type Spread = u64;

/// The powers of two that turn one tree's sums into integers.
///
/// Each comes from the total over all rows, so no sum of rows can overflow, and an outlier a
/// million times larger than all the rest together still leaves those nine digits between them.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub gradient: f64,
    pub hessian: f64,
    pub square: f64,
    pub weight: f64,
    pub count_bits: u32,
}

impl Scale {
    /// From Σ w |g|, Σ w h, Σ w g² and Σ w.
    pub fn new(n_rows: usize, [gradient, hessian, square, weight]: [f64; 4]) -> Self {
        // The floor keeps the scale the same for weighted and for repeated rows.
        let count_bits = (n_rows.max(1).ilog2() + 1).max(20);
        let fit = |total: f64, bits: u32| power_of_two_below(2f64.powi(bits as i32) / total);
        Self {
            gradient: fit(gradient, 50),
            hessian: fit(hessian, 63 - count_bits),
            square: fit(square, 31),
            weight: fit(weight, 31),
            count_bits,
        }
    }

    #[inline(always)]
    pub fn count(&self, cell: Cell) -> usize {
        (cell.mass & ((1 << self.count_bits) - 1)) as usize
    }

    /// A cell's Hessian, still in fixed-point units.
    #[inline(always)]
    pub fn curvature(&self, cell: Cell) -> f64 {
        (cell.mass >> self.count_bits) as i64 as f64
    }
}
