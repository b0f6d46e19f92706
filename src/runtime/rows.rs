//! A result with some values for each row, which threads fill a block at a time.

use std::ops::Range;

use bytemuck::Zeroable;
use ndarray::Array2;

use super::{Context, reserve_memory, zeroed};
use crate::error::Result;

impl Context<'_> {
    /// `fill` gets up to `step` rows, and their part of the result, which is zero. `cost` is that of
    /// [`Self::map`].
    pub fn fill_rows<T: Zeroable + Send>(
        &self,
        (n_rows, width): (usize, usize),
        (step, cost): (usize, usize),
        fill: impl Fn(Range<usize>, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Array2<T>> {
        let bytes = n_rows as f64 * width as f64 * size_of::<T>() as f64;
        reserve_memory(bytes, || format!("Computing {width} values for each of {n_rows} rows"))?;
        let mut all = zeroed(n_rows * width);
        self.map(all.chunks_mut(step * width.max(1)).enumerate(), cost, |(part, out)| {
            fill(part * step..part * step + out.len() / width, out)
        })?;
        Ok(Array2::from_shape_vec((n_rows, width), all).expect("the length matches"))
    }
}
