//! Models made of many trees.

pub mod adaboost;
pub mod boosting;
pub mod bootstrap;
pub mod forest;
pub mod out_of_bag;
