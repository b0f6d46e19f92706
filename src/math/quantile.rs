//! Weighted quantiles in linear time.

/// A value and its weight. Integer weights make sums exact, so the order of items never matters.
pub type Weighted = (f64, u64);

/// A minimiser of the weighted pinball loss at `level`, reordering `items` to find it.
///
/// Where a whole interval minimises the loss this is its middle, like the usual median of an even
/// number of values. No items give zero.
pub fn weighted_quantile(items: &mut [Weighted], level: f64) -> f64 {
    let weight_of = |items: &[Weighted]| items.iter().map(|item| item.1).sum::<u64>();
    let target = weight_of(items) as f64 * level;
    let (mut start, mut end, mut weight_before) = (0, items.len(), 0);
    while end - start > 1 {
        let range = &mut items[start..end];
        // Where the answer would be if the weights were equal, kept off the ends so that the range
        // shrinks by a fixed share.
        let share = (target - weight_before as f64) / weight_of(range) as f64;
        let cut = ((share.clamp(0.1, 0.9) * range.len() as f64) as usize).clamp(1, range.len() - 1);
        range.select_nth_unstable_by(cut, |a, b| a.0.total_cmp(&b.0));
        let below = weight_before + weight_of(&range[..cut]);
        if below as f64 >= target {
            end = start + cut;
        } else {
            (start, weight_before) = (start + cut, below);
        }
    }
    let Some(&(value, weight)) = items.get(start) else { return 0.0 };
    if (weight_before + weight) as f64 > target {
        return value;
    }
    let next = items[start + 1..].iter().map(|item| item.0).reduce(f64::min);
    next.map_or(value, |next| value.midpoint(next))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn minimises_the_pinball_loss_and_equals_repetition(
            items in prop::collection::vec(((-9..9).prop_map(f64::from), 1..5u64), 1..60),
            level in prop::sample::select(vec![0.01, 0.25, 0.5, 0.9]),
        ) {
            let loss = |at: f64| -> f64 {
                let pinball = |r: f64| (level * r).max((level - 1.0) * r);
                items.iter().map(|&(value, weight)| weight as f64 * pinball(value - at)).sum()
            };
            let found = weighted_quantile(&mut items.clone(), level);
            prop_assert!(items.iter().all(|item| loss(found) <= loss(item.0) + 1e-9));
            let mut repeated: Vec<_> =
                items.iter().flat_map(|&(value, count)| (0..count).map(move |_| (value, 1))).collect();
            prop_assert_eq!(found, weighted_quantile(&mut repeated, level));
        }
    }
}
