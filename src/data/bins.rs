//! Maps a column's values to a few ordered bins, or its categories to one bin each.

use super::sketch::{Mass, Sketch};
use crate::math::rank::Ranker;

/// The most bins for a numeric column, not counting the one for missing values.
pub const MAX_NUMERIC_BINS: usize = 255;
/// The most categories with a bin of their own. Rarer ones count as missing.
pub const MAX_CATEGORY_BINS: usize = u16::MAX as usize;

#[derive(Clone, Debug)]
pub enum Rule {
    /// Bin `i` holds values in `(thresholds[i - 1], thresholds[i]]`.
    Numeric { thresholds: Vec<f64>, ranker: Box<Ranker> },
    /// Bin `i` holds `levels[i]`; `bin_of` is the reverse.
    Categorical { levels: Vec<u32>, bin_of: Vec<u16> },
}

/// The bins of one column. The last is always for missing values.
#[derive(Clone, Debug)]
pub struct Bins {
    pub rule: Rule,
    /// The bin with the most rows.
    pub commonest: usize,
    /// The share of rows outside that bin.
    pub density: f64,
}

impl Bins {
    /// One bin for each distinct value if they fit, or else bins of about equal weight.
    pub fn numeric(sketch: &Sketch, max_bins: usize) -> Self {
        let masses = &sketch.masses;
        let ends = bin_ends(masses, max_bins.min(MAX_NUMERIC_BINS));
        let between = |&end: &usize| between(masses[end - 1].value, masses[end].value);
        let thresholds: Vec<f64> = ends[..ends.len() - 1].iter().map(between).collect();
        let starts = [0].into_iter().chain(ends.iter().copied());
        let rows = starts
            .zip(&ends)
            .map(|(start, &end)| masses[start..end].iter().map(|it| it.rows).sum());
        let ranker = Box::new(Ranker::new(&thresholds));
        Self::new(Rule::Numeric { thresholds, ranker }, rows.collect(), sketch)
    }

    /// One bin for each level. Among very many levels, those seen only once count as missing.
    pub fn categorical(sketch: &Sketch) -> Self {
        let mut kept = sketch.masses.clone();
        if kept.len() > MAX_NUMERIC_BINS {
            kept.retain(|mass| mass.rows > 1 || mass.weight >= 2.0);
            kept.sort_by(|a, b| b.weight.total_cmp(&a.weight));
            kept.truncate(MAX_CATEGORY_BINS);
            kept.sort_by(|a, b| a.value.total_cmp(&b.value));
        }
        let levels: Vec<u32> = kept.iter().map(|mass| mass.value as u32).collect();
        let mut bin_of =
            vec![levels.len() as u16; levels.last().map_or(0, |&last| last as usize + 1)];
        levels.iter().enumerate().for_each(|(bin, &level)| bin_of[level as usize] = bin as u16);
        let rows = kept.iter().map(|mass| mass.rows).collect();
        Self::new(Rule::Categorical { levels, bin_of }, rows, sketch)
    }

    fn new(rule: Rule, mut rows: Vec<usize>, sketch: &Sketch) -> Self {
        let all_rows = sketch.n_rows();
        rows.push(all_rows - rows.iter().sum::<usize>());
        let commonest = (0..rows.len()).max_by_key(|&bin| rows[bin]).expect("one was just pushed");
        Self { rule, commonest, density: (all_rows - rows[commonest]) as f64 / all_rows as f64 }
    }

    /// The bin of missing values, which is also the number of other bins.
    pub fn missing(&self) -> usize {
        match &self.rule {
            Rule::Numeric { thresholds, .. } => thresholds.len() + 1,
            Rule::Categorical { levels, .. } => levels.len(),
        }
    }

    pub fn is_categorical(&self) -> bool {
        matches!(self.rule, Rule::Categorical { .. })
    }

    pub fn bin(&self, value: f64) -> usize {
        match &self.rule {
            _ if value.is_nan() => self.missing(),
            Rule::Numeric { thresholds, .. } => thresholds.partition_point(|&it| it < value),
            Rule::Categorical { levels, bin_of } => {
                bin_of.get(value as usize).map_or(levels.len(), |&bin| bin as usize)
            }
        }
    }

    /// Bins many values at once. There must be at most 256 bins.
    pub fn bin_bytes(&self, values: &[f64], bins: &mut [u8]) {
        match &self.rule {
            Rule::Numeric { ranker, .. } => ranker.rank(values, self.missing() as u8, bins),
            Rule::Categorical { .. } => {
                bins.iter_mut().zip(values).for_each(|(bin, &value)| *bin = self.bin(value) as u8);
            }
        }
    }
}

/// A threshold that separates `low` from `high`, even when they are neighbouring floats.
/// It lies a few roundings past halfway, so that a value right between them goes left in any unit.
pub fn between(low: f64, high: f64) -> f64 {
    let rounding = 4.0 * f64::EPSILON * low.abs().max(high.abs());
    let middle = low.midpoint(high) + rounding.min(high / 8.0 - low / 8.0);
    if middle < high { middle } else { low }
}

/// Where each bin ends in `masses`. There is always at least one bin.
pub(super) fn bin_ends(masses: &[Mass], max_bins: usize) -> Vec<usize> {
    if masses.len() <= max_bins {
        return (masses.len().min(1)..=masses.len()).collect();
    }
    // A value heavy enough to fill a bin gets its own, and the others share the remaining bins.
    let total: f64 = masses.iter().map(|mass| mass.weight).sum();
    let is_heavy = |mass: &Mass| mass.weight * max_bins as f64 >= total;
    let mut heavy_left = masses.iter().filter(|mass| is_heavy(mass)).count();
    let mut light_weight: f64 = masses.iter().filter(|it| !is_heavy(it)).map(|it| it.weight).sum();
    let (mut ends, mut filled) = (Vec::with_capacity(max_bins), 0.0);
    for (index, pair) in masses.windows(2).enumerate() {
        let bins_left = max_bins - ends.len();
        if bins_left == 1 {
            break;
        }
        let light_bins = bins_left.saturating_sub(heavy_left).max(1) as f64;
        let closes = if is_heavy(&pair[0]) {
            heavy_left -= 1;
            true
        } else {
            filled += pair[0].weight;
            (filled + pair[1].weight / 2.0) * light_bins > light_weight
                || masses.len() - index <= bins_left
        };
        if closes {
            ends.push(index + 1);
            light_weight -= std::mem::take(&mut filled);
        }
    }
    ends.push(masses.len());
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(masses: impl Iterator<Item = (f64, usize)>) -> Sketch {
        let masses = masses.map(|(value, rows)| Mass { value, weight: rows as f64, rows });
        Sketch { masses: masses.collect(), missing_rows: 0 }
    }

    #[test]
    fn neighbouring_and_extreme_floats_stay_apart() {
        let values = [f64::MIN, -1.0, 1.0, 1f64.next_up(), 1f64.next_up().next_up(), f64::MAX];
        let bins = Bins::numeric(&sketch(values.into_iter().map(|value| (value, 1))), 255);
        assert_eq!(values.map(|value| bins.bin(value)), [0, 1, 2, 3, 4, 5]);
        assert_eq!(bins.bin(f64::NAN), 6);
    }

    #[test]
    fn a_heavy_value_gets_one_bin_and_the_rest_share_evenly() {
        let masses = (0..1001).map(|i| (f64::from(i), if i == 500 { 50_000 } else { 1 }));
        let bins = Bins::numeric(&sketch(masses), 11);
        let mut counts = [0; 11];
        (0..1001).for_each(|i| counts[bins.bin(f64::from(i))] += 1);
        assert_eq!(counts, [100, 100, 100, 100, 100, 1, 100, 100, 100, 100, 100]);
        assert_eq!(bins.commonest, 5);
    }

    #[test]
    fn absent_levels_and_singletons_among_many_count_as_missing() {
        let bins =
            Bins::categorical(&sketch((0..600).map(|i| (f64::from(2 * i), 1 + i as usize % 2))));
        assert_eq!(bins.missing(), 300);
        assert_eq!([0.0, 1.0, 2.0, 6.0, 5000.0].map(|it| bins.bin(it)), [300, 300, 0, 1, 300]);
    }
}
