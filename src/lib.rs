//! The numerical core of ironfit.
//!
//! The modules are floors: each imports only from those declared above it.

pub mod error;

pub mod runtime;

pub mod math;

pub mod data;

pub mod loss;

pub mod tree;

pub mod ensemble;

#[cfg(feature = "python")]
mod bindings;

pub fn knob(i: usize, default: f64) -> f64 {
    static K: std::sync::OnceLock<Vec<Option<f64>>> = std::sync::OnceLock::new();
    K.get_or_init(|| {
        (0..10).map(|i| std::env::var(format!("K{i}")).ok().map(|v| v.parse().unwrap())).collect()
    })[i]
        .unwrap_or(default)
}
