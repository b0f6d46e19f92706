//! Optimisers. Each knows a shape of problem, and no model.

pub mod conjugate;
pub mod coordinate;
pub mod interior;
pub mod least_squares;
pub mod momentum;
pub mod smo;
pub mod smooth;

use crate::error::Result;
use crate::runtime::Context;

/// When a solver stops. Each says what its tolerance is relative to.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub tolerance: f64,
    pub max_iterations: usize,
    /// Whether each iteration is reported as progress.
    pub reports: bool,
}

impl Limits {
    pub fn new(tolerance: f64, max_iterations: usize) -> Self {
        Self { tolerance, max_iterations, reports: false }
    }

    pub fn quiet(self) -> Self {
        Self { reports: false, ..self }
    }

    /// Marks the start of an iteration, at which the call may be cancelled.
    pub fn begin(&self, context: &Context, iteration: usize) -> Result<()> {
        if self.reports { context.report(iteration, self.max_iterations) } else { context.check() }
    }
}

/// Why a solver stopped, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    #[default]
    Converged,
    /// Rounding left no step that helps.
    Stalled,
    OutOfIterations,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub iterations: usize,
    pub stop: Stop,
}

impl Outcome {
    pub fn new(iterations: usize, stop: Stop) -> Self {
        Self { iterations, stop }
    }

    /// The worse of two, in each respect.
    pub fn worst(self, other: Self) -> Self {
        Self::new(self.iterations.max(other.iterations), self.stop.max(other.stop))
    }
}
