//! Choosing a penalty by its error on held-out rows.

use super::{Grid, Problem, Settings, Solution, is_summed, penalties};
use crate::data::design::{Design, Pass, lanes};
use crate::data::shard::Merge;
use crate::error::Result;
use crate::linear::scatter::{Scatter, Sums};
use crate::math::vector::dot;
use crate::optim::Outcome;
use crate::runtime::Context;

/// Positions among the rows.
pub struct Fold<'a> {
    pub train: &'a [u32],
    pub test: &'a [u32],
}

pub struct Search<'a> {
    pub folds: &'a [Fold<'a>],
    pub l1_ratios: &'a [f64],
    pub grid: Grid,
}

pub struct Tuned {
    /// For each ratio.
    pub alphas: Vec<Vec<f64>>,
    /// The mean squared error for each fold, ratio and strength.
    pub errors: Vec<f64>,
    /// The best ratio's position, and that of its best strength.
    pub best: (usize, usize),
    /// The fit to all rows.
    pub row: Vec<f64>,
    pub solution: Solution,
    /// The worst of all the fits.
    pub outcome: Outcome,
}

/// The sums of groups of rows, from which those of any union of groups follow without a pass.
pub(super) struct Groups(Vec<Sums>);

impl Groups {
    /// None if they would take too much memory. The groups must share out all the rows.
    pub fn new(context: &Context, design: &Design, groups: &[&[u32]]) -> Result<Option<Self>> {
        if !is_summed(design)
            || groups.len() > 100
            || groups.len() * design.width().pow(2) > 50_000_000
        {
            return Ok(None);
        }
        let cost = design.gram_pass(1).row_cost * design.n_rows as f64;
        // Long groups keep every thread busy by themselves.
        let cost = if cost > 2e6 * groups.len() as f64 { 0 } else { cost as usize };
        let sums = context.map(groups, cost, |rows| Sums::new(context, &design.subset(rows)))?;
        Ok(Some(Self(sums)))
    }

    fn merged(&self, groups: impl IntoIterator<Item = usize>) -> Sums {
        let mut groups = groups.into_iter();
        let mut sums = self.0[groups.next().expect("at least one group")].clone();
        groups.for_each(|group| sums.merge(self.0[group].clone()));
        sums
    }

    pub fn union(&self, design: &Design, groups: impl IntoIterator<Item = usize>) -> Scatter {
        self.merged(groups).centred(design)
    }

    /// The problem of all the rows, whose columns this checks.
    pub fn whole<'a>(
        groups: Option<&Self>,
        context: &Context,
        design: &'a Design<'a>,
    ) -> Result<Problem<'a>> {
        let Some(groups) = groups else { return Problem::new(context, design) };
        let sums = groups.merged(0..groups.0.len());
        sums.check(design)?;
        Ok(Problem::Summed(sums.centred(design)))
    }
}

/// Whether every row is tested once, and trained on by all the other folds.
fn is_partition(folds: &[Fold], n_rows: usize) -> bool {
    let mut tested_in = vec![usize::MAX; n_rows];
    folds
        .iter()
        .enumerate()
        .for_each(|(at, fold)| fold.test.iter().for_each(|&row| tested_in[row as usize] = at));
    let is_rest = |(at, fold): (usize, &Fold)| {
        fold.train.len() + fold.test.len() == n_rows
            && fold.train.is_sorted_by(|a, b| a < b)
            && fold.train.iter().all(|&row| tested_in[row as usize] != at)
    };
    folds.iter().map(|it| it.test.len()).sum::<usize>() == n_rows
        && !tested_in.contains(&usize::MAX)
        && folds.iter().enumerate().all(is_rest)
}

fn summed_error(train: &Scatter, test: &Scatter, solution: &Solution) -> f64 {
    let coefficients = solution.coefficients(train.means.len());
    let level = |it: &Scatter| it.target_means[0] - dot(&it.means, &coefficients);
    test.residual(0, &coefficients).1 / test.weight + (level(test) - level(train)).powi(2)
}

fn errors_by_rows(
    context: &Context,
    train: &Problem,
    test: &Design,
    path: &[Solution],
) -> Result<Vec<f64>> {
    let mut errors = Vec::new();
    for solutions in path.chunks(24) {
        let rows: Vec<f64> =
            solutions.iter().flat_map(|it| train.row(test.origin(), 0, it)).collect();
        let (packed, lanes) = (test.shifted(&rows), lanes(solutions.len()));
        let pass = Pass { answer_size: lanes, ..test.linear_pass(lanes) };
        errors.extend(test.sweep(
            context,
            pass,
            || vec![0.0; solutions.len()],
            |errors, raw, block, shard| {
                shard.multiply(&packed, solutions.len(), raw);
                for (raw, row) in raw.chunks_exact(lanes).zip(block) {
                    let share = test.weights.get(row) / test.weights.total;
                    errors
                        .iter_mut()
                        .zip(raw)
                        .for_each(|(sum, it)| *sum += share * (test.targets[row] - it).powi(2));
                }
            },
        )?);
    }
    Ok(errors)
}

pub fn cross_validate(
    context: &Context,
    design: &Design,
    search: &Search,
    settings: &Settings,
) -> Result<Tuned> {
    let (folds, quiet) = (search.folds, Settings { limits: settings.limits.quiet(), ..*settings });
    let tests: Vec<&[u32]> = folds.iter().map(|it| it.test).collect();
    let groups = if is_partition(folds, design.n_rows) {
        Groups::new(context, design, &tests)?
    } else {
        None
    };
    let whole = Groups::whole(groups.as_ref(), context, design)?;
    let alphas = search.grid.alphas(context, &whole, &quiet, search.l1_ratios)?;
    let by_fold = context.map(folds.iter().enumerate(), usize::MAX / 2, |(at, fold)| {
        settings.begin(context, at, folds.len())?;
        let rows;
        let (train, test) = if let Some(groups) = &groups {
            let others = (0..folds.len()).filter(|&other| other != at);
            (Problem::Summed(groups.union(design, others)), Some(groups.union(design, [at])))
        } else {
            rows = design.subset(fold.train);
            (Problem::new(context, &rows)?, None)
        };
        let (mut errors, mut outcome) = (Vec::new(), Outcome::default());
        for (alphas, &l1_ratio) in alphas.iter().zip(search.l1_ratios) {
            let path = train.path(context, 0, &penalties(alphas, l1_ratio), &quiet, None)?;
            outcome = path.iter().map(|it| it.outcome).fold(outcome, Outcome::worst);
            match (&train, &test) {
                (Problem::Summed(train), Some(test)) => {
                    errors.extend(path.iter().map(|it| summed_error(train, test, it)))
                }
                _ => errors.extend(errors_by_rows(
                    context,
                    &train,
                    &design.subset(fold.test),
                    &path,
                )?),
            }
        }
        Ok((errors, outcome))
    })?;
    let (count, total) =
        (alphas[0].len(), |at: usize| by_fold.iter().map(|it| it.0[at]).sum::<f64>());
    let best =
        (0..alphas.len() * count).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0);
    let best = (best / count, best % count);
    let leading = penalties(&alphas[best.0][..=best.1], search.l1_ratios[best.0]);
    let solution = whole.path(context, 0, &leading, &quiet, None)?.swap_remove(best.1);
    Ok(Tuned {
        outcome: by_fold.iter().map(|it| it.1).fold(solution.outcome, Outcome::worst),
        errors: by_fold.into_iter().flat_map(|it| it.0).collect(),
        row: whole.row(design.origin(), 0, &solution),
        alphas,
        best,
        solution,
    })
}
