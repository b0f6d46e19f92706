//! A path over many columns: descend on the likeliest few, then check all the others. One pass over
//! the table checks the answers for several penalties.

use super::columns::ColumnQuadratic;
use super::{Settings, Solution};
use crate::data::design::lanes;
use crate::error::Result;
use crate::linear::centred::Centred;
use crate::loss::Penalty;
use crate::math::vector::LANES;
use crate::optim::coordinate::{Descent, Quadratic};
use crate::runtime::Context;

/// Adds the `room` features with the highest scores.
fn enlarge(candidates: &mut Vec<usize>, scores: &[f64], room: usize) {
    let mut scores = scores.to_vec();
    candidates.iter().for_each(|&j| scores[j] = 0.0);
    let mut likely: Vec<usize> = (0..scores.len()).filter(|&j| scores[j] > 0.5).collect();
    if likely.len() > room {
        likely
            .select_nth_unstable_by(room, |&a, &b| scores[b].total_cmp(&scores[a]).then(a.cmp(&b)));
        likely.truncate(room);
    }
    candidates.extend(likely);
    candidates.sort_unstable();
}

/// The last answer's coefficients, moved on by `share` of the step that led to them, but not past
/// zero. The lasso's path is straight for as long as the same ones are not zero.
fn extrapolated(
    before: &Solution,
    last: &Solution,
    share: f64,
) -> impl Iterator<Item = (usize, f64)> {
    last.active.iter().filter(move |_| (0.0..=2.0).contains(&share)).map(move |&(j, value)| {
        let place = before.active.binary_search_by_key(&j, |it| it.0);
        let moved = value + share * (value - place.map_or(0.0, |at| before.active[at].1));
        (j, if (moved > 0.0) == (value > 0.0) { moved } else { 0.0 })
    })
}

pub fn path(
    context: &Context,
    (centred, target): (&Centred, usize),
    penalties: &[Penalty],
    settings: &Settings,
    (start, correlations): (&[f64], Vec<f64>),
) -> Result<Vec<Solution>> {
    let (design, p) = (centred.design, start.len());
    let mut quadratic = ColumnQuadratic::new(centred, target);
    let target_squares = quadratic.residual_squares();
    let size = 1e-12 * target_squares.sqrt();
    let noise: Vec<f64> = (0..p).map(|j| quadratic.square(j).sqrt() * size).collect();
    // A coefficient of zero is right while its score is at most one.
    let score = |j: usize, correlation: f64, penalty: Penalty| {
        let pull = settings.terms(penalty, 0.0).pull(correlation);
        if noise[j] > 0.0 { pull / (penalty.l1 * settings.factors.0[j] + noise[j]) } else { 0.0 }
    };
    let mut scores: Vec<f64> = (0..p).map(|j| score(j, correlations[j], penalties[0])).collect();
    let mut resumed: Vec<(usize, f64)> =
        start.iter().copied().enumerate().filter(|it| it.1 != 0.0).collect();
    let mut candidates: Vec<usize> = resumed.iter().map(|it| it.0).collect();
    let (mut descent, mut solutions) = (Descent::new(vec![0.0; p]), Vec::<Solution>::new());
    let (mut spent, mut is_retry) = (0, false);
    while solutions.len() < penalties.len() {
        settings.begin(context, solutions.len(), penalties.len())?;
        let waiting = &penalties[solutions.len()..];
        let count =
            waiting.iter().take(LANES).take_while(|it| it.l1 >= 0.5 * waiting[0].l1).count();
        let (batch, lanes) = (&waiting[..count], lanes(count));
        enlarge(&mut candidates, &scores, 40 + resumed.len());
        quadratic.fetch(context, &candidates)?;
        resumed.iter().for_each(|&(j, value)| descent.set(&mut quadratic, j, value));

        let (mut found, mut residuals) = (Vec::new(), vec![0.0; design.n_rows * lanes]);
        for (lane, &penalty) in batch.iter().enumerate() {
            let done = solutions.len() + lane;
            let earlier =
                |back: usize| solutions.get(done - back).unwrap_or_else(|| &found[lane - back]);
            // A quick solve needs no better start, and a retry starts from its own failed answer.
            if done >= 2 && (lane > 0 || !is_retry) && earlier(1).outcome.iterations > 2 {
                let [a, b, c] = [done - 2, done - 1, done].map(|at| penalties[at].l1);
                for (j, value) in extrapolated(earlier(2), earlier(1), (c - b) / (b - a)) {
                    descent.set(&mut quadratic, j, value);
                }
            }
            let terms = settings.terms(penalty, target_squares);
            let outcome = descent.solve(
                context,
                &mut quadratic,
                &candidates,
                &terms,
                settings.limits.quiet(),
            )?;
            found.push(Solution::new(&descent, &candidates, design.weights.total, outcome));
            let rows = residuals.chunks_exact_mut(lanes).zip(quadratic.weighted_residuals());
            rows.for_each(|(row, residual)| row[lane] = residual);
        }

        let correlations = design.accumulate(context, &residuals)?;
        let mut is_candidate = vec![false; p];
        candidates.iter().for_each(|&j| is_candidate[j] = true);
        let mut accepted = count;
        for (j, own) in correlations.chunks_exact(lanes).skip(1).take(p).enumerate() {
            let each = || batch.iter().zip(own).map(|(&penalty, &it)| score(j, it, penalty));
            scores[j] = each().fold(0.0, f64::max);
            if scores[j] > 1.0 && !is_candidate[j] {
                accepted = accepted.min(each().position(|it| it > 1.0).unwrap_or(count));
            }
        }
        // Go on from the first answer that failed, or else from the last.
        resumed.clone_from(&found[accepted.min(count - 1)].active);
        let mut is_kept = vec![false; p];
        resumed.iter().for_each(|it| is_kept[it.0] = true);
        candidates
            .iter()
            .filter(|&&j| !is_kept[j])
            .for_each(|&j| descent.set(&mut quadratic, j, 0.0));
        is_retry = accepted < count;
        found[0].outcome.iterations += spent;
        spent = if accepted == 0 { found[0].outcome.iterations } else { 0 };
        if accepted > 0 {
            candidates.retain(|&j| is_kept[j]);
        }
        solutions.extend(found.into_iter().take(accepted));
    }
    // The last batch began some penalties before the end.
    if let Some(last) = penalties.len().checked_sub(1) {
        settings.begin(context, last, penalties.len())?;
    }
    Ok(solutions)
}
