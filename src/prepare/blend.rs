//! New rows on the lines between old ones.

use ndarray::{Array2, ArrayView2};

use crate::error::{Result, ensure};
use crate::runtime::{Context, reserve_memory, zeroed};

/// Each new row lies `shares[i]` of the way from row `from[i]` to row `to[i]`.
pub struct Blends<'a> {
    pub from: &'a [i64],
    pub to: &'a [i64],
    pub shares: &'a [f64],
}

/// The old rows, and then the new ones. Where either end is NaN, a new row keeps its first end's value.
pub fn extend<T>(
    context: &Context,
    old: ArrayView2<T>,
    blends: &Blends,
    narrow: impl Fn(f64) -> T + Sync,
) -> Result<Array2<T>>
where
    T: Copy + Into<f64> + bytemuck::Zeroable + Send + Sync,
{
    let ((n_old, width), count) = (old.dim(), blends.shares.len());
    let are_rows =
        |rows: &[i64]| rows.len() == count && rows.iter().all(|&it| (it as usize) < n_old);
    ensure!(
        are_rows(blends.from) && are_rows(blends.to) && width > 0,
        Invalid,
        "The blends do not match the rows."
    );
    reserve_memory(((n_old + count) * width * size_of::<T>()) as f64, || {
        format!("Making {count} rows")
    })?;
    let (old, step) = (old.as_standard_layout(), 16_384usize.div_ceil(width));
    let row = |at: usize| &old.as_slice().expect("it is in standard layout")[at * width..][..width];
    let mut all: Vec<T> = zeroed((n_old + count) * width);
    context.map(
        all.chunks_mut(step * width).enumerate(),
        (n_old + count) * width,
        |(part, out)| {
            for (at, out) in (part * step..).zip(out.chunks_exact_mut(width)) {
                let Some(new) = at.checked_sub(n_old) else {
                    out.copy_from_slice(row(at));
                    continue;
                };
                let ends = row(blends.from[new] as usize).iter().zip(row(blends.to[new] as usize));
                for (out, (&from, &to)) in out.iter_mut().zip(ends) {
                    let value = from.into() + blends.shares[new] * (to.into() - from.into());
                    *out = if value.is_nan() { from } else { narrow(value) };
                }
            }
            Ok(())
        },
    )?;
    Ok(Array2::from_shape_vec((n_old + count, width), all).expect("the length matches"))
}
