//! Turning raw tables into what models of plain numbers take.

pub mod encoder;
pub mod survey;
