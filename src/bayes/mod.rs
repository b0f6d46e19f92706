//! Naive Bayes: statistics that merge, and the tables that score rows.

mod model;
mod tally;

pub use model::{Scorer, Term};
pub use tally::{Reading, Tally, find_scales, tally};
