//! The lattice against the enumeration of all paths, and against a textbook recursion.

use rand::RngExt;

use super::*;
use crate::math::vector::padded;
use crate::runtime::{Context, random};

const NEVER: f64 = f64::NEG_INFINITY;

struct Case {
    start: Vec<f64>,
    transitions: Vec<Vec<f64>>,
    rows: Vec<Vec<f64>>,
    /// A high cost cuts even a tiny sequence into pieces.
    cost: usize,
}

impl Scores for Case {
    fn fill(&self, steps: Range<usize>, rows: &mut [f64]) {
        rows.fill(NEVER);
        for (row, out) in self.rows[steps].iter().zip(rows.chunks_mut(padded(self.start.len()))) {
            out[..row.len()].copy_from_slice(row);
        }
    }

    fn cost(&self) -> usize {
        self.cost
    }
}

impl Case {
    fn random(seed: u64, (n_states, n_steps): (usize, usize), size: f64, gaps: f64) -> Self {
        let random = &mut random::stream(seed, &[]);
        let mut row = || -> Vec<f64> {
            let mut draw = || match random.random_bool(gaps) {
                true => NEVER,
                false => size * random.random_range(-1.0..1.0),
            };
            (0..n_states).map(|_| draw()).collect()
        };
        let (start, transitions) = (row(), (0..n_states).map(|_| row()).collect());
        Self { start, transitions, rows: (0..n_steps).map(|_| row()).collect(), cost: 1 }
    }

    fn chain(&self) -> Chain {
        Chain::new(&self.start, |from, to| self.transitions[from][to])
    }

    fn score(&self, path: &[usize]) -> f64 {
        let states = path.iter().zip(&self.rows).map(|(&state, row)| row[state]);
        let links = path.windows(2).map(|it| self.transitions[it[0]][it[1]]);
        self.start[path[0]] + states.chain(links).sum::<f64>()
    }
}

fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let most = terms.clone().fold(f64::MIN, f64::max);
    most + terms.map(|it| (it - most).exp()).sum::<f64>().ln()
}

fn totals(context: &Context, lattice: Lattice) -> Totals {
    let plan = lattice.plan(0);
    lattice.smooth(context, &plan, &mut vec![(); plan.n_shards()], |(), _, _| ()).unwrap()
}

#[test]
fn tiny_chains_equal_the_enumeration_of_their_paths() {
    let (context, mut possible) = (Context::new(1), 0);
    for seed in 0..900 {
        let pick = seed as usize;
        let (k, n) = [(1, 4), (2, 9), (3, 6), (4, 1), (9, 3), (17, 2), (33, 2)][pick % 7];
        let size = [1.0, 60.0, 300.0, 1e5, 1e200][pick % 5];
        let mut case = Case::random(seed, (k, n), size, [0.0, 0.15, 0.4][pick % 3]);
        case.cost = [1, 6_000_000][pick % 2];
        let (chain, sequences) = (case.chain(), Sequences::from_iter([0, n, 0]));
        let lattice = Lattice { chain: &chain, sequences: &sequences, scores: &case };

        let path = |code: usize| (0..n).map(|t| code / k.pow(t as u32) % k).collect::<Vec<_>>();
        let paths: Vec<_> =
            (0..k.pow(n as u32)).map(path).map(|it| (case.score(&it), it)).collect();
        let total = log_sum(paths.iter().map(|it| it.0));
        if total == NEVER {
            assert_eq!(lattice.log_partition(&context).unwrap(), NEVER, "{seed}");
            assert!(lattice.decode(&context).is_err() && lattice.marginals(&context).is_err());
            continue;
        }
        possible += 1;
        let (mut marginals, mut pairs) = (vec![0.0; n * k], vec![0.0; k * k]);
        for (score, path) in &paths {
            let share = (score - total).exp();
            path.iter().enumerate().for_each(|(t, state)| marginals[t * k + state] += share);
            path.windows(2).for_each(|it| pairs[it[0] * k + it[1]] += share);
        }
        // A path's own score, which the enumeration exponentiates, is rounded by this much.
        let rounding = (1e-14 * size).clamp(1e-12, 1e-9);
        let is_near = |a: f64, b: f64| (a - b).abs() <= 1e-13 * size;
        let (found, sums) = (lattice.marginals(&context).unwrap(), totals(&context, lattice));
        assert!(is_near(lattice.log_partition(&context).unwrap(), total), "{seed}");
        assert!(is_near(found.0, total), "{seed}");
        assert!(found.1.iter().zip(&marginals).all(|(a, b)| (a - b).abs() < rounding), "{seed}");
        for (at, pair) in pairs.iter().enumerate() {
            assert!((sums.pairs[at / k * chain.width + at % k] - pair).abs() < rounding, "{seed}");
            assert!((sums.starts[at % k] - marginals[at % k]).abs() < rounding, "{seed}");
        }
        let best = paths.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let (score, states) = lattice.decode(&context).unwrap();
        assert!(is_near(score, best.0), "{seed}");
        assert!(states.iter().zip(&best.1).all(|(&a, &b)| a as usize == b), "{seed}");
    }
    assert!(possible > 600);
}

#[test]
fn a_state_that_falls_far_behind_can_still_win() {
    // Two states that never change. The second loses e^-30000 and then gains e^30001.
    let rows = (0..60_001).map(|t| vec![0.0, if t < 30_000 { -1.0 } else { 1.0 }]).collect();
    let transitions = vec![vec![0.0, NEVER], vec![NEVER, 0.0]];
    let case = Case { start: vec![0.0; 2], transitions, rows, cost: 1 };
    let (chain, sequences, context) =
        (case.chain(), Sequences::from_iter([60_001]), Context::new(2));
    let lattice = Lattice { chain: &chain, sequences: &sequences, scores: &case };
    let (total, marginals) = lattice.marginals(&context).unwrap();
    assert!((total - 1f64.exp().ln_1p()).abs() < 1e-8);
    assert!(marginals.chunks(2).all(|it| (it[0] - 1.0 / (1.0 + 1f64.exp())).abs() < 1e-8));
    assert_eq!(lattice.decode(&context).unwrap(), (1.0, vec![1; 60_001]));
}

#[test]
fn long_and_short_sequences_equal_the_textbook_recursion_at_any_thread_count() {
    let (k, lengths) = (5, [3, 20_000, 0, 700, 1, 17_392]);
    let sequences = Sequences::from_iter(lengths);
    let case = Case::random(1, (k, sequences.n_steps()), 3.0, 0.0);
    let chain = case.chain();
    let lattice = Lattice { chain: &chain, sequences: &sequences, scores: &case };
    let (total, marginals) = lattice.marginals(&Context::new(3)).unwrap();
    assert_eq!((total, marginals.clone()), lattice.marginals(&Context::new(1)).unwrap());
    let mut expected = 0.0;
    for steps in sequences.iter().filter(|it| !it.is_empty()) {
        let (rows, links) = (&case.rows[steps.clone()], &case.transitions);
        let (mut alphas, mut betas) = (rows.to_vec(), vec![vec![0.0; k]; rows.len()]);
        (0..k).for_each(|j| alphas[0][j] += case.start[j]);
        for (t, j) in (1..rows.len()).flat_map(|t| (0..k).map(move |j| (t, j))) {
            alphas[t][j] += log_sum((0..k).map(|i| alphas[t - 1][i] + links[i][j]));
            let u = rows.len() - t;
            betas[u - 1][j] = log_sum((0..k).map(|i| links[j][i] + rows[u][i] + betas[u][i]));
        }
        let own = log_sum(alphas[rows.len() - 1].iter().copied());
        expected += own;
        for (at, found) in marginals[steps.start * k..steps.end * k].iter().enumerate() {
            let (t, j) = (at / k, at % k);
            assert!((found - (alphas[t][j] + betas[t][j] - own).exp()).abs() < 1e-8);
        }
    }
    assert!((total / expected - 1.0).abs() < 1e-13);
    assert!((lattice.log_partition(&Context::new(2)).unwrap() / expected - 1.0).abs() < 1e-13);
}
