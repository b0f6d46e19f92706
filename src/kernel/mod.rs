//! Kernel machines: the SVM, and kernel logistic regression.

mod expansion;
mod function;
pub mod logistic;
mod matrix;
mod model;
mod probability;
pub mod svm;

pub use function::{Kernel, variance};
pub use model::KernelModel;
