//! Linear models. Every fit gives, for each output, an intercept and then the coefficients.

mod centred;
pub mod classify;
pub mod curvature;
mod geometry;
pub mod kinked;
pub mod lasso;
pub mod least_squares;
mod model;
pub mod objective;
pub mod perceptron;
pub mod questions;
mod row_space;
mod scatter;
mod standards;
pub mod stochastic;
pub mod svm;

pub use model::LinearModel;
