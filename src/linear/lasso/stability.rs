//! Stability selection with the randomised lasso (Meinshausen and Bühlmann 2010).

use rand::RngExt;
use rand::seq::index;

use super::cross_validation::Groups;
use super::{Problem, Settings, Solution};
use crate::data::design::Design;
use crate::error::Result;
use crate::loss::Penalty;
use crate::math::vector::reciprocal;
use crate::optim::{Limits, Outcome};
use crate::runtime::{Context, random};

/// From `GROUPED_ROWS` rows, they are dealt at random into groups, and a subsample is a random set of those.
const GROUPS: usize = 40;
const GROUPED_ROWS: usize = 1_000;

pub struct Params {
    /// For standardised columns. None chooses it from the noise.
    pub alpha: Option<f64>,
    /// The L2 term over the L1 term, for a standardised target. It lets near copies share.
    pub ridge: f64,
    /// Half of the penalties, at random, are divided by this.
    pub scaling: f64,
    pub sample_fraction: f64,
    pub n_resampling: usize,
    pub seed: u64,
    pub limits: Limits,
}

pub struct Selection {
    /// The share of the fits that chose each feature.
    pub scores: Vec<f64>,
    pub alpha: f64,
    pub outcome: Outcome,
}

/// σ √(2 ln p / n), the level that noise alone hardly reaches, with σ from the scaled lasso (Sun and
/// Zhang 2012).
fn noise_level(
    context: &Context,
    whole: &Problem,
    settings: &Settings,
    n_rows: f64,
) -> Result<f64> {
    let p = settings.factors.0.len();
    let level = (2.0 * (p.max(10) as f64).ln() / n_rows).sqrt();
    let deviation = |coefficients: &[f64]| {
        whole.residual(context, 0, coefficients).map(|it| (it.1 / whole.weight()).sqrt())
    };
    let mut solution = Solution::default();
    let total = deviation(&solution.coefficients(p))?;
    let mut noise = total;
    for _ in 0..20 {
        let (penalty, start) = (Penalty::elastic(noise * level, 1.0), solution.coefficients(p));
        solution = whole.path(context, 0, &[penalty], settings, Some(&start))?.swap_remove(0);
        let earlier =
            std::mem::replace(&mut noise, deviation(&solution.coefficients(p))?.max(1e-3 * total));
        if noise >= 0.98 * earlier {
            break;
        }
    }
    Ok(noise * level)
}

fn draw(random: &mut random::Generator, from: usize, share: f64) -> Vec<u32> {
    let count = ((from as f64 * share).round() as usize).clamp(1, from);
    let mut drawn: Vec<u32> =
        index::sample(random, from, count).into_iter().map(|it| it as u32).collect();
    drawn.sort_unstable();
    drawn
}

pub fn select(context: &Context, design: &Design, params: &Params) -> Result<Selection> {
    let (n_rows, p, limits) = (design.n_rows, design.n_features(), params.limits.quiet());
    let mut groups = None;
    if n_rows >= GROUPED_ROWS && params.sample_fraction >= 0.2 {
        let (mut dealt, random) = (vec![Vec::new(); GROUPS], &mut random::stream(params.seed, &[]));
        let order = index::sample(random, n_rows, n_rows);
        (0..).zip(order).for_each(|(row, place)| dealt[place % GROUPS].push(row));
        groups =
            Groups::new(context, design, &dealt.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    }
    let whole = Groups::whole(groups.as_ref(), context, design)?;
    let deviations: Vec<f64> =
        whole.spreads().iter().map(|it| (it / whole.weight()).sqrt()).collect();
    let spread = (whole.residual(context, 0, &vec![0.0; p])?.1 / whole.weight()).sqrt();
    let variances: Vec<f64> = deviations.iter().map(|it| it * it).collect();
    let alpha = params.alpha.map_or_else(
        || {
            let settings = Settings {
                factors: (&deviations, &deviations),
                positive: false,
                limits,
                whole: None,
            };
            noise_level(context, &whole, &settings, params.sample_fraction * design.weights.total)
        },
        Ok,
    )?;
    let l2 = params.ridge * alpha * reciprocal(spread);
    let fits = context.map(0..params.n_resampling, usize::MAX / 2, |round| {
        Limits { max_iterations: params.n_resampling, ..params.limits }.begin(context, round)?;
        let (random, rows) = (&mut random::stream(params.seed, &[round as u64]), &mut None);
        let problem = match &groups {
            Some(groups) => {
                let drawn = draw(random, GROUPS, params.sample_fraction);
                Problem::Summed(groups.union(design, drawn.into_iter().map(|it| it as usize)))
            }
            None => Problem::new(
                context,
                rows.insert(design.subset(&draw(random, n_rows, params.sample_fraction))),
            )?,
        };
        let weaken =
            |deviation: &f64| if random.random() { deviation / params.scaling } else { *deviation };
        let weakened: Vec<f64> = deviations.iter().map(weaken).collect();
        let settings =
            Settings { factors: (&weakened, &variances), positive: false, limits, whole: None };
        Ok(problem.path(context, 0, &[Penalty { l1: alpha, l2 }], &settings, None)?.swap_remove(0))
    })?;
    let mut counts = vec![0usize; p];
    fits.iter().flat_map(|it| &it.active).for_each(|&(j, _)| counts[j] += 1);
    Ok(Selection {
        scores: counts.into_iter().map(|count| count as f64 / fits.len() as f64).collect(),
        alpha,
        outcome: fits.iter().map(|it| it.outcome).fold(Outcome::default(), Outcome::worst),
    })
}
