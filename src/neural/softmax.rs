//! A row's log loss over many classes, with a class in each lane and in the network's precision.

use fearless_simd::{f32x16, prelude::*, u32x16};

use crate::math::single::LINE;
use crate::optim::momentum::NEGLIGIBLE;

/// eˣ to the precision of f32, for x ≤ 0. It saturates below -40, so that no product is subnormal.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let x = x.simd_lt(f32x16::splat(simd, -40.0)).select(f32x16::splat(simd, -40.0), x);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let k = shifted - ROUNDER;
    // ln 2 is in two parts, the first of which has an exact product with k.
    let r = (x - k * (355.0 / 512.0)) + k * 2.121_944_4e-4;
    let mut sum = f32x16::splat(simd, 1.0 / 5_040.0);
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0f32] {
        sum = sum.mul_add(r, f32x16::splat(simd, 1.0 / factorial));
    }
    let bits: u32x16<S> = shifted.bitcast();
    sum * ((bits + 127) << 23).bitcast::<f32x16<S>>()
}

/// Writes `factor` times the loss's derivatives by the first `count` of the padded `outputs`.
/// Returns `(a, b)`, of which the loss is `ln(a) + b`.
#[inline(always)]
pub fn judge_row<S: Simd>(
    simd: S,
    (outputs, count): (&[f32], usize),
    (class, factor): (usize, f64),
    errors: &mut [f32],
) -> (f64, f64) {
    let splat = |it: f32| f32x16::splat(simd, it);
    let lanes = f32x16::from_slice(simd, &std::array::from_fn::<_, LINE, _>(|it| it as f32));
    let lines = outputs[..errors.len()].as_chunks::<LINE>().0;
    let mut top = splat(outputs[0]);
    for (at, line) in lines.iter().enumerate() {
        let is_class = lanes.simd_lt(splat((count - at * LINE) as f32));
        top = top.max(is_class.select(f32x16::from_slice(simd, line), top));
    }
    let (top, mut others) = (top.reduce_max(), splat(0.0));
    for (at, (line, out)) in lines.iter().zip(errors.as_chunks_mut::<LINE>().0).enumerate() {
        let is_class = lanes.simd_lt(splat((count - at * LINE) as f32));
        let own = is_class.select(exp(simd, f32x16::from_slice(simd, line) - top), splat(0.0));
        own.store_slice(out);
        // Kept apart from the true class, a small loss keeps its digits.
        others += lanes.simd_eq(splat(class as f32 - (at * LINE) as f32)).select(splat(0.0), own);
    }
    let others = f64::from(others.reduce_sum());
    let total = others + f64::from(errors[class]);
    let (scale, missed) = ((factor / total) as f32, splat(-others as f32));
    for (at, out) in errors.as_chunks_mut::<LINE>().0.iter_mut().enumerate() {
        let is_true = lanes.simd_eq(splat(class as f32 - (at * LINE) as f32));
        let error = is_true.select(missed, f32x16::from_slice(simd, out)) * scale;
        error.abs().simd_lt(splat(NEGLIGIBLE)).select(splat(0.0), error).store_slice(out);
    }
    (total, f64::from(top) - f64::from(outputs[class]))
}
