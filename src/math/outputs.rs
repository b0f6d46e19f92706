//! Blocks of predictions that hold one output after another.

use super::simd::vectorized;

/// From one output after another to one row after another.
pub fn interleave(values: &mut [f64], n_rows: usize, out: &mut [f64]) {
    let width = values.len() / n_rows;
    for (output, values) in values.chunks_exact(n_rows).enumerate() {
        out.chunks_exact_mut(width).zip(values).for_each(|(row, &value)| row[output] = value);
    }
}

/// Writes, over zeros, the first output in which each row is largest.
pub fn first_largest(values: &mut [f64], n_rows: usize, out: &mut [u32]) {
    if let [out] = out {
        let better =
            |best: (u32, f64), it: (u32, &f64)| if *it.1 > best.1 { (it.0, *it.1) } else { best };
        return *out = (0..).zip(&*values).fold((0, values[0]), better).0;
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
