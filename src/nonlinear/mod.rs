//! Nonlinear least squares: models compiled to programs, residuals that are called, and how well a
//! fit determines its parameters.

mod called;
mod curves;
mod derivative;
mod differences;
mod estimate;
mod operation;
mod program;

pub use called::{Called, Function};
pub use curves::Curves;
pub use estimate::Estimate;
pub use operation::Operation;
pub use program::{Node, Program};
