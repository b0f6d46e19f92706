//! Sequential minimal optimisation, on working sets and with shrinking.
//!
//! It maximises tᵀβ - ε ‖β‖₁ - βᵀKβ / 2, with Σβ = 0 and each βᵢ between its bounds. Classification
//! has ε = 0 and one bound of each βᵢ at zero. With g = t - Kβ, raising βᵢ gains gᵢ plus one offset
//! and lowering it loses gᵢ plus another. At the optimum no gain exceeds any loss.

mod local;

use local::{Local, State};

use super::{Limits, Outcome, Stop};
use crate::error::Result;
use crate::math::simd::vectorized;
use crate::math::smallest::Smallest;
use crate::math::vector::{Aligned, stride};
use crate::runtime::Context;

/// The largest working set, whose matrix just fits the second-level cache.
const WORKING_SET: usize = 320;
/// Once this few variables are left after many rounds, all of them are the working set.
const LAST_FEW: usize = 1_200;

pub trait KernelMatrix {
    /// Writes the entries among a set, in rows of `stride`.
    fn block(
        &mut self,
        context: &Context,
        set: &[u32],
        stride: usize,
        out: &mut [f64],
    ) -> Result<()>;

    /// Subtracts K times some changes from the gradients of `rows`, or of all if it [`Self::is_cached`].
    fn subtract(
        &mut self,
        context: &Context,
        changes: (&[u32], &[f64]),
        rows: &[u32],
        gradients: &mut [f64],
    ) -> Result<()>;

    /// Whether it computes whole rows, and keeps them.
    fn is_cached(&self) -> bool;
}

pub struct Dual {
    pub targets: Vec<f64>,
    /// The least and greatest value of each variable, around zero.
    pub bounds: Vec<(f64, f64)>,
    pub epsilon: f64,
}

pub struct Solution {
    pub values: Vec<f64>,
    /// t - Kβ.
    pub gradients: Vec<f64>,
    pub intercept: f64,
    pub outcome: Outcome,
}

/// The worst offenders fill half of a working set, and the one before it the rest, its free variables
/// first. Returns the greatest gain and the least loss too.
fn choose(state: &State, active: &[u32], earlier: &[u32], size: usize) -> (Vec<u32>, (f64, f64)) {
    let mut lists = [0; 2].map(|_| Smallest::new(size / 2, f64::MAX));
    for &i in active {
        let gradient = state.gradients[i as usize];
        lists[0].offer(-(gradient + state.rises[i as usize]), i);
        lists[1].offer(gradient + state.falls[i as usize], i);
    }
    let [risers, fallers] = lists.map(Smallest::into_sorted);
    let (gain, loss) = (
        risers.first().map_or(f64::NEG_INFINITY, |it| -it.0),
        fallers.first().map_or(f64::INFINITY, |it| it.0),
    );
    if active.len() <= size {
        return (active.to_vec(), (gain, loss));
    }
    let offenders = (0..size / 2).flat_map(|at| {
        [risers.get(at).filter(|it| -it.0 > loss), fallers.get(at).filter(|it| it.0 < gain)]
    });
    let offenders: Vec<u32> = offenders.flatten().map(|it| it.1).collect();
    let (worst, others) = offenders.split_at(offenders.len().min(size / 2));
    let kept =
        |is_free: bool| earlier.iter().filter(move |&&i| state.is_free(i as usize) == is_free);
    let (mut set, mut is_in) = (Vec::with_capacity(size), vec![false; state.values.len()]);
    for &i in worst.iter().chain(kept(true)).chain(others).chain(kept(false)) {
        if set.len() < size && !std::mem::replace(&mut is_in[i as usize], true) {
            set.push(i);
        }
    }
    (set, (gain, loss))
}

/// The variables still in play. The others' gradients are stale, until they are brought back.
struct Shrinking {
    active: Vec<u32>,
    /// The values and gradients when all were last right.
    values: Vec<f64>,
    gradients: Vec<f64>,
}

impl Shrinking {
    fn new(state: &State) -> Self {
        let active = (0..state.values.len() as u32).collect();
        Self { active, values: state.values.clone(), gradients: state.gradients.clone() }
    }

    fn restore(
        &mut self,
        context: &Context,
        matrix: &mut impl KernelMatrix,
        state: &mut State,
    ) -> Result<()> {
        let all = 0..state.values.len() as u32;
        let stale: Vec<u32> =
            all.clone().filter(|i| self.active.binary_search(i).is_err()).collect();
        if !matrix.is_cached() && !stale.is_empty() {
            let changes = all.map(|i| (i, state.values[i as usize] - self.values[i as usize]));
            let (changed, deltas): (Vec<u32>, Vec<f64>) = changes.filter(|it| it.1 != 0.0).unzip();
            stale.iter().for_each(|&i| state.gradients[i as usize] = self.gradients[i as usize]);
            matrix.subtract(context, (&changed, &deltas), &stale, &mut state.gradients)?;
        }
        *self = Self::new(state);
        Ok(())
    }
}

/// Ends when no gain exceeds a loss by the tolerance, over all variables. Its iterations are pairs.
pub fn solve(
    context: &Context,
    matrix: &mut impl KernelMatrix,
    dual: &Dual,
    shrinks: bool,
    limits: Limits,
) -> Result<Solution> {
    let (n, zeros) = (dual.targets.len(), || vec![0.0; dual.targets.len()]);
    let mut state =
        State { values: zeros(), gradients: dual.targets.clone(), rises: zeros(), falls: zeros() };
    (0..n).for_each(|i| state.set(i, 0.0, dual.bounds[i], dual.epsilon));
    let (mut rest, mut outcome) = (Shrinking::new(&state), Outcome::default());
    // Each row of a cached matrix costs a whole row, so its set grows only as that proves useful.
    let mut size = if matrix.is_cached() && n > 128 { 32 } else { WORKING_SET };
    let (mut set, mut block, mut first_gap, mut is_stalled) =
        (Vec::new(), Aligned::default(), 0.0, false);
    let mut largest = 0.0f64;
    for round in 1.. {
        let is_last_few = round > 30 + n / 50 && rest.active.len() <= LAST_FEW;
        let (gain, loss);
        (set, (gain, loss)) =
            choose(&state, &rest.active, &set, if is_last_few { LAST_FEW } else { size });
        let gap = gain - loss;
        first_gap = gap.max(first_gap);
        let share = (first_gap / gap).ln() / (first_gap / limits.tolerance).ln();
        Limits { max_iterations: 100, ..limits }
            .begin(context, (100.0 * share).min(99.0) as usize)?;
        let is_spent = outcome.iterations >= limits.max_iterations;
        if gap <= limits.tolerance || is_spent || is_stalled {
            if rest.active.len() < n {
                rest.restore(context, matrix, &mut state)?;
                is_stalled &= gap > limits.tolerance;
                continue;
            }
            outcome.stop = if gap <= limits.tolerance {
                Stop::Converged
            } else if is_spent {
                Stop::OutOfIterations
            } else {
                Stop::Stalled
            };
            break;
        }

        let stride = stride(set.len());
        if block.len() < stride * stride {
            block = Aligned::zeros(stride * stride);
        }
        matrix.block(context, &set, stride, &mut block[..set.len() * stride])?;
        let mut local = Local {
            state: state.take(&set, stride),
            bounds: set.iter().map(|&i| dual.bounds[i as usize]).collect(),
            epsilon: dual.epsilon,
            diagonal: (0..stride)
                .map(|i| if i < set.len() { block[i * stride + i] } else { 0.0 })
                .collect(),
            matrix: &block,
        };
        largest = local.diagonal.iter().fold(largest, |all, it| all.max(it.abs()));
        let is_whole = set.len() == rest.active.len();
        let tolerance = (0.9 * limits.tolerance).max(if is_whole { 0.0 } else { 0.1 * gap });
        let most = if is_whole { 50_000_000 / stride } else { 20 * stride };
        let most = most.min(limits.max_iterations - outcome.iterations);
        outcome.iterations += vectorized!(simd => local.descend(simd, tolerance, most));

        let (mut changed, mut deltas) = (Vec::new(), Vec::new());
        for (&i, &value) in set.iter().zip(&local.state.values) {
            if value != state.values[i as usize] {
                changed.push(i);
                deltas.push(value - state.values[i as usize]);
                state.set(i as usize, value, dual.bounds[i as usize], dual.epsilon);
            }
        }
        is_stalled = changed.is_empty();
        if 5 * changed.len() > 3 * size {
            size = (size + size / 2).min(WORKING_SET);
        }
        matrix.subtract(context, (&changed, &deltas), &rest.active, &mut state.gradients)?;
        if shrinks && round % 4 == 0 {
            let (gain, loss) = state.extremes(&rest.active);
            let may_move = |&i: &u32| {
                let i = i as usize;
                state.gradients[i] + state.rises[i] >= loss
                    || state.gradients[i] + state.falls[i] <= gain
            };
            rest.active.retain(may_move);
            set.retain(may_move);
        }
    }
    // Gradients that cancel beyond the tolerance prove nothing.
    if !state.values.iter().all(|it| 1e-16 * it.abs() * largest <= limits.tolerance) {
        outcome.stop = outcome.stop.max(Stop::Stalled);
    }
    let free: Vec<f64> =
        (0..n).filter(|&i| state.is_free(i)).map(|i| state.gradients[i] + state.rises[i]).collect();
    let (gain, loss) = state.extremes(&rest.active);
    // Without a free variable, any intercept between the extremes is as good.
    let levels = if free.is_empty() {
        [gain, loss].into_iter().filter(|it| it.is_finite()).collect()
    } else {
        free
    };
    let intercept = levels.iter().sum::<f64>() / levels.len().max(1) as f64;
    Ok(Solution { values: state.values, gradients: state.gradients, intercept, outcome })
}
