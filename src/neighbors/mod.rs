//! Exact nearest neighbours.
//!
//! A distance is always the one that [`Metric::reduced`] computes, and ties go to the lower row. The
//! tree and the filters only rule rows out, by bounds that allow for their own rounding. So every
//! way of searching gives the same bits.

#[cfg(target_arch = "x86_64")]
mod bytes;
mod index;
mod metric;
mod model;
mod products;
mod query;
mod rough;
mod tree;

pub use index::Search;
pub use metric::Metric;
pub use model::{Found, Neighbors, Queries, Targets};
pub use query::Wanted;
