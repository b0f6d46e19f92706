//! Linear models. Every fit gives, for each output, an intercept and then the coefficients.

mod centred;
pub mod classify;
mod curvature;
pub mod kinked;
pub mod lasso;
pub mod least_squares;
mod model;
mod objective;
pub mod perceptron;
mod scatter;
pub mod stochastic;

pub use model::LinearModel;
