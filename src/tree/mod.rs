//! The fitted tree that every tree model shares, and fast ways to evaluate many of them.

mod blend;
pub mod cart;
mod fitted;
mod inputs;
mod set;
mod shap;
mod stored;
mod walk;

pub use fitted::{MAX_LEVELS, Node, Split, Test, Tree};
pub use set::TreeSet;
