//! Numerical kernels that know nothing of models.

pub mod elementary;
pub mod quantile;
pub mod rank;
pub mod root;
pub mod simd;
