//! Turning raw tables into what models of plain numbers take.

pub mod blend;
pub mod encoder;
pub mod imputer;
pub mod recoder;
pub mod survey;
