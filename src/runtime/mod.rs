//! Threads, cancellation, progress, memory limits and random streams.

mod context;
mod memory;
mod pacer;
mod pool;
pub mod random;
mod rows;
mod team;

pub use context::{Context, Observer};
pub use memory::{ask_for_huge_pages, reserve_memory, with_huge_pages, zeroed};
pub use pacer::Pacer;
pub use pool::{default_threads, thread_budget};
