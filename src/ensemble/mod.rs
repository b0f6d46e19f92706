//! Models made of many trees.

pub mod boosting;
