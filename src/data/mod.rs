//! Borrowed views of the caller's data, and its summaries: shards, sketches and bins.

pub mod bins;
pub mod compressed;
pub mod design;
pub mod points;
pub mod ranks;
pub mod samples;
pub mod shard;
pub mod sketch;
pub mod table;
pub mod tiles;
