//! Blocks of predictions that hold one output after another.

use super::simd::vectorized;

/// From one output after another to one row after another.
pub fn interleave(values: &mut [f64], n_rows: usize, out: &mut [f64]) {
    let width = values.len() / n_rows;
    for (output, values) in values.chunks_exact(n_rows).enumerate() {
        out.chunks_exact_mut(width).zip(values).for_each(|(row, &value)| row[output] = value);
    }
}

pub fn first_of_largest(scores: &[f64]) -> usize {
    let better = |best: (usize, f64), (at, &score)| if score > best.1 { (at, score) } else { best };
    scores.iter().enumerate().fold((0, f64::NEG_INFINITY), better).0
}

/// The first class with the largest score. A single score is that of class one against zero.
pub fn best_class(scores: &[f64]) -> usize {
    if let [score] = scores { usize::from(*score > 0.0) } else { first_of_largest(scores) }
}

/// Writes, over zeros, the [`best_class`] of each row.
pub fn best_classes(scores: &mut [f64], n_rows: usize, out: &mut [u32]) {
    if scores.len() > n_rows {
        return first_largest(scores, n_rows, out);
    }
    out.iter_mut().zip(scores).for_each(|(out, it)| *out = best_class(&[*it]) as u32);
}

/// Writes, over zeros, the first output in which each row is largest.
pub fn first_largest(values: &mut [f64], n_rows: usize, out: &mut [u32]) {
    if let [out] = out {
        return *out = first_of_largest(values) as u32;
    }
    let (best, others) = values.split_at_mut(n_rows);
    vectorized!(_ => for (output, values) in (1..).zip(others.chunks_exact(n_rows)) {
        for ((out, best), &value) in out.iter_mut().zip(&mut *best).zip(values) {
            (*out, *best) = if value > *best { (output, value) } else { (*out, *best) };
        }
    })
}

/// From rows of `lanes` values to the first `outputs` of them, one after another.
pub fn separate(rows: &[f64], lanes: usize, outputs: usize, out: &mut Vec<f64>) {
    out.clear();
    if lanes == 1 {
        return out.extend_from_slice(rows);
    }
    (0..outputs).for_each(|k| out.extend(rows.chunks_exact(lanes).map(|row| row[k])));
}
