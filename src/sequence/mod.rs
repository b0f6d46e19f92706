//! Models of sequences, on one lattice: hidden Markov models and conditional random fields.

mod bounds;
pub mod crf;
pub mod hmm;
pub mod lattice;
pub mod tagger;
pub mod text;

pub use bounds::Sequences;
