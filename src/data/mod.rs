//! Borrowed views of the caller's data, and its summaries: shards, sketches and bins.

pub mod bins;
pub mod compressed;
pub mod copy;
pub mod design;
pub mod peers;
pub mod points;
pub mod ranks;
pub mod samples;
pub mod shard;
pub mod sketch;
pub mod stream;
pub mod table;
pub mod tiles;
