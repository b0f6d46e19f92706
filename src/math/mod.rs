//! Numerical kernels that know nothing of models.

pub mod argmax;
pub mod elementary;
pub mod partition;
pub mod quadrature;
pub mod quantile;
pub mod rank;
pub mod root;
pub mod simd;
