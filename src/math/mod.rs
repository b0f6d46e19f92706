//! Numerical kernels that know nothing of models.

pub mod argmax;
pub mod cholesky;
pub mod dense;
pub mod double;
pub mod elementary;
pub mod outputs;
pub mod partition;
pub mod product;
pub mod quadrature;
pub mod quantile;
pub mod rank;
pub mod root;
pub mod simd;
pub mod single;
pub mod smallest;
pub mod sparse;
pub mod symmetric;
pub mod vector;
