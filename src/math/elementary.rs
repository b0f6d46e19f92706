//! Elementary functions without branches or calls, so that loops over them vectorise.
//!
//! The scalar ones use no fused multiply-add, and so give the same bits at every SIMD level.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use fearless_simd::{f64x8, prelude::*};

use super::simd::ROUNDER;

// ln 2 in two parts; the first has few enough bits that its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693_145_751_953_125;
const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;

/// Evaluates Σ cᵢ xⁱ as two interleaved Horner chains, which halves the latency.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, c: &[f64; N]) -> f64 {
    let square = x * x;
    let (mut even, mut odd) = (c[N - 2], c[N - 1]);
    for i in (0..N / 2 - 1).rev() {
        even = even * square + c[2 * i];
        odd = odd * square + c[2 * i + 1];
    }
    even + odd * x
}

/// eˣ - 1 for |x| ≤ ln 2 / 2.
#[inline(always)]
fn small_exp_m1(x: f64) -> f64 {
    const INVERSE_FACTORIALS: [f64; 12] = {
        let mut terms = [1.0; 12];
        let mut i = 1;
        while i < 12 {
            terms[i] = terms[i - 1] / (i + 1) as f64;
            i += 1;
        }
        terms
    };
    x * polynomial(x, &INVERSE_FACTORIALS)
}

/// eˣ to a few units in the last place, saturating outside [-708, 709].
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // x = k ln 2 + r, with |r| ≤ ln 2 / 2.
    let x = x.clamp(-708.0, 709.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let k = shifted - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    let two_to_k = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    (1.0 + small_exp_m1(r)) * two_to_k
}

/// 2ˣ for |x| ≤ 1000, in half the steps of [`exp`]. SIMD levels agree only to rounding.
#[inline(always)]
pub fn fused_exp2<S: Simd>(simd: S, x: f64x8<S>) -> f64x8<S> {
    /// (2ʳ - 1) / r, interpolated at ten Chebyshev points of |r| ≤ 1 / 2.
    const TERMS: [f64; 10] = [
        0.693_147_180_559_946_2,
        0.240_226_506_959_100_75,
        0.055_504_108_664_651_67,
        0.009_618_129_107_618_665,
        0.001_333_355_820_079_459_2,
        1.540_353_042_477_653e-4,
        1.525_267_292_485_073_7e-5,
        1.321_545_163_322_143_4e-6,
        1.020_590_541_376_559_5e-7,
        7.070_977_866_508_138e-9,
    ];
    let shifted = x + ROUNDER;
    let (rest, mut sum) = (x - (shifted - ROUNDER), f64x8::splat(simd, TERMS[9]));
    for at in (0..9).rev() {
        sum = sum.mul_add(rest, f64x8::splat(simd, TERMS[at]));
    }
    let power = sum.mul_add(rest, f64x8::splat(simd, 1.0));
    f64x8::from_bits(power.to_bits() + (shifted.to_bits() << 52))
}

/// [`exp`] that overflows to infinity and underflows to zero.
#[inline(always)]
pub fn whole_exp(x: f64) -> f64 {
    if x > 709.0 {
        f64::INFINITY
    } else if x < -708.0 {
        0.0
    } else {
        exp(x)
    }
}

/// eˣ - 1, accurate near zero.
#[inline(always)]
pub fn exp_m1(x: f64) -> f64 {
    if x.abs() < 0.34 { small_exp_m1(x) } else { whole_exp(x) - 1.0 }
}

/// ln x for a positive normal x. Zero gives a finite value, so that `0 * ln(0)` is zero.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const INVERSE_ODDS: [f64; 10] = {
        let mut terms = [0.0; 10];
        let mut i = 0;
        while i < 10 {
            terms[i] = 2.0 / (2 * i + 1) as f64;
            i += 1;
        }
        terms
    };
    // x = 2ᵏ m with m in [√½, √2), and ln m = 2 atanh((m - 1) / (m + 1)).
    let root_half = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits().wrapping_add(1f64.to_bits() - root_half);
    let k = f64::from_bits(ROUNDER.to_bits() + (bits >> 52)) - (ROUNDER + 1023.0);
    let m = f64::from_bits((bits & ((1 << 52) - 1)) + root_half);
    let s = (m - 1.0) / (m + 1.0);
    k * LN_2_HIGH + (s * polynomial(s * s, &INVERSE_ODDS) + k * LN_2_LOW)
}

/// [`ln`] of any float.
#[inline(always)]
pub fn whole_ln(x: f64) -> f64 {
    let (lifted, shift) =
        if x < 1e-300 { (x * 2f64.powi(64), 64.0 * std::f64::consts::LN_2) } else { (x, 0.0) };
    let beyond = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else {
        x
    };
    if x > 0.0 && x < f64::INFINITY { ln(lifted) - shift } else { beyond }
}

/// ln(1 + x), accurate near zero: the second term puts back what rounding took from 1 + x.
#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    whole_ln(sum) + if x.abs() < 1.0 { (x - (sum - 1.0)) / sum } else { 0.0 }
}

/// The largest angle for [`sine`].
pub const LARGEST_ANGLE: f64 = 1e6;

/// sin(x + quarters · π / 2)
#[inline(always)]
pub fn sine(x: f64, quarters: u64) -> f64 {
    /// (-1)ⁱ / (2 i + first)!
    const fn series(first: usize) -> [f64; 10] {
        let (mut terms, mut i) = ([1.0; 10], 1);
        while i < 10 {
            terms[i] = -terms[i - 1] / ((2 * i + first - 1) * (2 * i + first)) as f64;
            i += 1;
        }
        terms
    }
    // π / 2 in three parts. The first is short enough that its product with k is exact.
    const HIGH: f64 = f64::from_bits(FRAC_PI_2.to_bits() >> 22 << 22);
    const LOW: f64 = 6.123_233_995_736_766e-17;
    let shifted = x * FRAC_2_PI + ROUNDER;
    let (k, quadrant) = (shifted - ROUNDER, shifted.to_bits().wrapping_add(quarters));
    let r = ((x - k * HIGH) - k * (FRAC_PI_2 - HIGH)) - k * LOW;
    let (odd, even) =
        (r * polynomial(r * r, &const { series(1) }), polynomial(r * r, &const { series(0) }));
    let size = if quadrant & 1 == 0 { odd } else { even };
    if quadrant & 2 == 0 { size } else { -size }
}

/// 1 / (1 + e⁻ˣ) and its complement, each accurate where it is tiny.
#[inline(always)]
pub fn sigmoid(x: f64) -> (f64, f64) {
    let small = exp(-x.abs());
    let likely = 1.0 / (1.0 + small);
    if x >= 0.0 { (likely, small * likely) } else { (small * likely, likely) }
}

/// The largest power of two that is at most `x`, kept within 2^±1000.
pub fn power_of_two_below(x: f64) -> f64 {
    let x = x.clamp(2f64.powi(-1000), 2f64.powi(1000));
    f64::from_bits(x.to_bits() >> 52 << 52)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fused_power_agrees_with_the_standard_library() {
        for x in (-50_000..50_000).map(|i| f64::from(i) / 99.7) {
            let found =
                crate::math::simd::vectorized!(simd => fused_exp2(simd, f64x8::splat(simd, x))[0]);
            assert!((found / x.exp2() - 1.0).abs() < 1e-15 && (x != 0.0 || found == 1.0), "{x}");
        }
    }

    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for i in -70_000..70_000 {
            let x = f64::from(i) / 99.7;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            for y in [x.exp(), 1.0 + x / 1e4] {
                assert!((ln(y) - y.ln()).abs() <= 1e-15 * y.ln().abs(), "ln({y})");
            }
        }
        assert_eq!((exp(0.0), ln(1.0), 0.0 * ln(0.0)), (1.0, 0.0, 0.0));
        assert!(exp(1e300).is_finite() && exp(-1e300) < 1e-300);
    }
}
