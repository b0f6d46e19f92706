//! Run-time choice of the SIMD level.

use std::sync::OnceLock;

use fearless_simd::{Level, prelude::*};

/// The levels that this processor runs, weakest first, by their names in `IRONFIT_SIMD`.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let stronger = [
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("avx512", best.as_avx512().map(Level::Avx512)),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let stronger = [("native", Some(best))];
    let stronger = stronger.into_iter().filter_map(|(name, level)| Some((name, level?)));
    [("baseline", Level::baseline())].into_iter().chain(stronger).collect()
}

/// The level in use and its name: the best available, unless `IRONFIT_SIMD` names a weaker one.
pub fn chosen() -> (&'static str, Level) {
    static CHOSEN: OnceLock<(&'static str, Level)> = OnceLock::new();
    *CHOSEN.get_or_init(|| {
        let cap = std::env::var("IRONFIT_SIMD").unwrap_or_default();
        let levels = levels();
        let capped = levels.iter().find(|(name, _)| name.eq_ignore_ascii_case(&cap));
        *capped.unwrap_or(&levels[levels.len() - 1])
    })
}

/// Compiles an expression for every level and runs the chosen one.
/// Whatever it calls must be `#[inline(always)]` to gain from this.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::math::simd::chosen().1, $simd => $body)
    };
}
pub(crate) use vectorized;

/// Whether a register holds a cache line. There are then also twice as many of them.
#[inline(always)]
pub fn is_widest<S: Simd>(_: S) -> bool {
    S::f64s::LEN == 8
}

/// A sum in a fixed order that fills SIMD lanes, so every level gives the same bits.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane += value;
        }
    }
    lanes.iter().chain(rest).sum()
}

/// Adding this to a float below 2⁵¹ in size leaves its nearest integer in the low bits.
/// It converts both ways in two cheap steps on processors with no such vector instruction.
pub const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The integer nearest to `x`, for |x| < 2⁵¹.
#[inline(always)]
pub fn nearest_integer(x: f64) -> i64 {
    ((x + ROUNDER).to_bits() as i64).wrapping_sub(ROUNDER.to_bits() as i64)
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
