//! The multilayer perceptron. It computes in f32, on standardised inputs and targets.

mod descent;
mod inputs;
mod layers;
mod model;
mod pass;
mod softmax;
mod train;
mod whole;

pub use layers::Activation;
pub use model::Mlp;
pub use train::{History, Params, Schedule, Solver, train};
