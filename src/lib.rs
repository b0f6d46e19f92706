//! The numerical core of ironfit.
//!
//! The modules are floors: each imports only from those declared above it.

pub mod error;

pub mod runtime;

pub mod storage;

pub mod math;

pub mod data;

pub mod loss;

pub mod optim;

pub mod linear;

pub mod nonlinear;

pub mod neighbors;

pub mod sequence;

pub mod network;

pub mod kernel;

pub mod tree;

pub mod ensemble;

pub mod prepare;

pub mod bayes;

pub mod neural;

#[cfg(feature = "python")]
mod bindings;
