//! Scores cuts by absolute error, with a running weighted median from each end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::node::NodeRows;
use super::planes::Cut;
use crate::data::compressed::Compressed;
use crate::math::argmax::{tagged_one, untagged};
use crate::math::rank::ordered;

/// The values so far, split at their weighted median, which is the top of the lower half.
#[derive(Default)]
struct RunningMedian {
    lower: BinaryHeap<(i64, i64)>,
    upper: BinaryHeap<Reverse<(i64, i64)>>,
    /// The lower half's weight less the upper's, and the same for the weighted values.
    surplus: i64,
    moment: f64,
}

fn value_of(key: i64) -> f64 {
    f64::from_bits(ordered(key) as u64)
}

impl RunningMedian {
    fn shift(&mut self, (key, weight): (i64, i64), times: i64) {
        self.surplus += times * weight;
        self.moment += (times * weight) as f64 * value_of(key);
    }

    fn push(&mut self, value: f64, weight: f64) {
        let item = (ordered(value.to_bits() as i64), weight as i64);
        if self.lower.peek().is_none_or(|&top| item <= top) {
            self.lower.push(item);
            self.shift(item, 1);
        } else {
            self.upper.push(Reverse(item));
            self.shift(item, -1);
        }
    }

    /// Σ w |y - median|.
    fn error(&mut self) -> f64 {
        while self.surplus < 0
            && let Some(Reverse(item)) = self.upper.pop()
        {
            self.lower.push(item);
            self.shift(item, 2);
        }
        while let Some(&item) = self.lower.peek().filter(|top| self.surplus >= 2 * top.1) {
            self.lower.pop();
            self.upper.push(Reverse(item));
            self.shift(item, -2);
        }
        self.lower.peek().map_or(0.0, |top| value_of(top.0) * self.surplus as f64 - self.moment)
    }
}

pub fn best(node: &NodeRows, groups: &[u32], n_groups: usize) -> Option<Cut> {
    let members =
        groups[..node.count].iter().zip(0u32..).map(|(&group, place)| (group as usize, place));
    let (members, weights) = (Compressed::from_pairs(n_groups, members), node.layer(0));
    let mut gains = vec![node.score; n_groups - 1];
    for deviations in node.deviations.chunks_exact(node.count) {
        for from_left in [true, false] {
            let mut running = RunningMedian::default();
            for step in 0..n_groups - 1 {
                let group = if from_left { step } else { n_groups - 1 - step };
                members
                    .group(group)
                    .iter()
                    .for_each(|&at| running.push(deviations[at as usize], weights[at as usize]));
                gains[group - usize::from(!from_left)] -= running.error();
            }
        }
    }
    let (mut count, mut weight, mut best) = (0, 0.0, 0.0f64);
    for (group, gain) in gains.into_iter().enumerate() {
        count += members.group(group).len();
        weight += members.group(group).iter().map(|&at| weights[at as usize]).sum::<f64>();
        if count.min(node.count - count) >= node.min_count
            && weight.min(node.weight - weight) >= node.min_weight
        {
            best = best.max(tagged_one(gain.max(node.least_gain), group));
        }
    }
    untagged(best)
}
