//! Starting means: k-means on a sample of the rows, with every column scaled to unit variance.

use rand::RngExt;

use super::Observations;
use super::covariance::Floor;
use crate::error::Result;
use crate::math::vector::add_scaled;
use crate::runtime::Context;
use crate::runtime::random::{Choices, Generator};

const ROUNDS: usize = 10;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Greedy k-means++ (Arthur and Vassilvitskii 2007): each centre is the best of a few drawn.
fn spread_out(
    context: &Context,
    points: &[&[f64]],
    count: usize,
    random: &mut Generator,
) -> Result<Vec<f64>> {
    let (mut centres, mut nearest) =
        (Vec::new(), vec![f64::MAX / points.len() as f64 / 2.0; points.len()]);
    for _ in 0..count {
        context.check()?;
        let choices = Choices::new(&nearest, points.len());
        let tries = (0..3 + count.ilog2()).map(|_| {
            let centre = points[choices.draw(0, random)];
            let nearer =
                points.iter().zip(&nearest).map(|(it, old)| distance(it, centre).min(*old));
            let nearer: Vec<f64> = nearer.collect();
            (nearer.iter().sum::<f64>(), centre, nearer)
        });
        let best = tries.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are three tries");
        centres.extend_from_slice(best.1);
        nearest = best.2;
    }
    Ok(centres)
}

pub(super) fn cluster_means(
    context: &Context,
    (data, scale): (&Observations, &Floor),
    n_states: usize,
    random: &mut Generator,
) -> Result<Vec<f64>> {
    let (size, n_steps) = (data.n_columns, data.sequences.n_steps());
    let units = || scale.means.iter().zip(scale.variances.iter().map(|it| it.sqrt())).cycle();
    let (wanted, mut sample) = (1000 + 50 * n_states, Vec::new());
    // Rows with gaps are used only while the draws find too few without.
    for attempt in 0..20 * wanted {
        let step =
            if n_steps <= wanted { attempt % n_steps } else { random.random_range(0..n_steps) };
        let row = data.rows(step..step + 1);
        if sample.len() == wanted.min(n_steps) * size {
            break;
        }
        if attempt >= 19 * wanted || !row.iter().any(|it| it.is_nan()) {
            let scaled = row.iter().zip(units()).map(|(it, (mean, spread))| (it - mean) / spread);
            sample.extend(scaled.map(|it| if it.is_nan() { 0.0 } else { it }));
        }
    }
    let points: Vec<&[f64]> = sample.chunks_exact(size).collect();
    let mut centres = spread_out(context, &points, n_states, random)?;
    for _ in 0..ROUNDS {
        let (mut sums, mut counts) = (vec![0.0; centres.len()], vec![0.0; n_states]);
        for points in points.chunks(64) {
            context.check()?;
            for point in points {
                let distances =
                    centres.chunks_exact(size).map(|it| distance(it, point)).enumerate();
                let own = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0);
                add_scaled(&mut sums[own * size..], 1.0, point);
                counts[own] += 1.0;
            }
        }
        for (at, centre) in centres.iter_mut().enumerate().filter(|it| counts[it.0 / size] > 0.0) {
            *centre = sums[at] / counts[at / size];
        }
    }
    Ok(centres.iter().zip(units()).map(|(it, (mean, spread))| mean + it * spread).collect())
}
