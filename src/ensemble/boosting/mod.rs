//! Gradient boosting on histogram trees grown best-first.
//!
//! Gradients are put in fixed point, so every sum over rows is exact: the model does not depend on
//! the number of threads or shards, nor on whether the data was dense or sparse.
//!
//! [`train`] runs the rounds. In each, `gradients` fills a [`cell::Cell`] for every row, and
//! `grower` builds a tree by asking `rows` for histograms and `search` for their best splits.
//! [`train_streamed`] does the same on rows that it sees once, alone or in step with peers.

pub mod binned;
mod categories;
pub mod cell;
mod custom;
pub mod gain;
mod gradients;
mod grower;
pub mod histogram;
pub mod layout;
mod model;
mod monotone;
mod params;
mod partition;
mod round;
mod rows;
mod scores;
pub mod search;
mod streamed;
mod train;

pub use custom::{CustomLoss, Derivatives};
pub use model::Model;
pub use params::{EarlyStopping, Params};
pub use streamed::{Feed, train_streamed};
pub use train::{Task, train};
