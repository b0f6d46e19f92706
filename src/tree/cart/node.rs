//! One node's rows, in the form that every feature's search reads.

use super::{Criterion, Params, Ranked};
use crate::data::samples::MAX_REPEATS;
use crate::math::elementary::{ln, power_of_two_below};
use crate::math::quantile::weighted_quantile;
use crate::math::simd::{ROUNDER, nearest_integer};

/// Gains below this share of the node's own score are rounding noise, and count as equal.
const NOISE: f64 = 1e-13;
const ABSENT: u32 = u32::MAX;

/// One tree's row weights, as whole numbers that add up to less than 2⁵¹.
pub struct RowWeights {
    pub values: Vec<f64>,
    pub total: f64,
    /// The caller's weight that one here stands for.
    pub unit: f64,
    /// Whether they are repeat counts, rather than scaled and rounded.
    pub are_counts: bool,
}

impl RowWeights {
    /// Zero leaves a row out, and any other weight stays above zero.
    pub fn new(mut values: Vec<f64>) -> Self {
        let given: f64 = values.iter().sum();
        let are_counts =
            given <= MAX_REPEATS && values.iter().all(|&it| it + ROUNDER - ROUNDER == it);
        if are_counts {
            return Self { values, total: given, unit: 1.0, are_counts };
        }
        let scale = power_of_two_below(2f64.powi(50) / given);
        for weight in &mut values {
            *weight =
                (*weight * scale + ROUNDER - ROUNDER).max(if *weight > 0.0 { 1.0 } else { 0.0 });
        }
        Self { total: values.iter().sum(), values, unit: 1.0 / scale, are_counts }
    }
}

/// A row adds to several running sums, called planes. The first are the weights of the classes in
/// the node, or the one weight in regression. Then comes each output's weighted deviation from its
/// mean, and last the count of rows if that is limited.
#[derive(Default)]
pub struct NodeRows {
    pub count: usize,
    /// Where the rows lie among the tree's. A node's span contains those of the nodes below it.
    pub span: (u32, u32),
    /// Each row's weight plane.
    pub planes: Vec<u32>,
    /// Layers of `count` amounts: the weights, and then those of each further plane.
    pub amounts: Vec<f64>,
    pub totals: Vec<f64>,
    pub n_weight_planes: usize,
    pub n_output_planes: usize,
    pub weight: f64,
    /// The node's own score, which a split's score must exceed.
    pub score: f64,
    /// The gain of a split that gains nothing. Such a split is still made, as XOR needs.
    pub least_gain: f64,
    /// Turns a gain into a fall in impurity, weighted by the node's share of the tree's weight.
    pub gain_unit: f64,
    pub min_weight: f64,
    pub min_count: usize,
    /// For absolute error, a layer for each output of deviations from its median.
    pub deviations: Vec<f64>,
    /// For each of the tree's rows that is in this node, its place here. Others are stale.
    pub places: Vec<u32>,
    plane_of_class: Vec<u32>,
    classes: Vec<u32>,
    means: Vec<f64>,
}

#[inline(always)]
pub fn x_ln_x(x: f64) -> f64 {
    x * ln(x)
}

/// The total of the weights whose key is chosen, added as integers so that the loop vectorises.
#[inline(always)]
pub fn weight_where(weights: &[f64], keys: &[u32], is_chosen: impl Fn(u32) -> bool) -> f64 {
    let mut total = 0;
    for (&weight, &key) in weights.iter().zip(keys) {
        total += nearest_integer(weight) & -i64::from(is_chosen(key));
    }
    total as f64
}

impl NodeRows {
    pub fn new(data: &Ranked, params: &Params, weights: &RowWeights, has_lists: bool) -> Self {
        Self {
            // Rounding must not exclude a leaf that holds exactly the share.
            min_weight: (params.min_weight_fraction * weights.total * (1.0 - 1e-12)).max(0.5),
            min_count: params.min_samples_leaf,
            places: vec![0; if has_lists { weights.values.len() } else { 0 }],
            plane_of_class: vec![ABSENT; data.width],
            ..Self::default()
        }
    }

    pub fn layer(&self, layer: usize) -> &[f64] {
        &self.amounts[layer * self.count..][..self.count]
    }

    /// Each plane that one row adds to, with the amount.
    #[inline(always)]
    pub fn contributions(&self, place: usize) -> impl Iterator<Item = (usize, f64)> {
        let planes = [self.planes[place] as usize]
            .into_iter()
            .chain(self.n_weight_planes..self.totals.len());
        planes
            .enumerate()
            .map(move |(layer, plane)| (plane, self.amounts[layer * self.count + place]))
    }

    /// Takes in a node's rows, and tells whether their targets differ.
    #[inline(always)]
    pub fn load(
        &mut self,
        data: &Ranked,
        criterion: Criterion,
        weights: &RowWeights,
        rows: &[u32],
    ) -> bool {
        self.count = rows.len();
        self.amounts.clear();
        self.amounts.extend(rows.iter().map(|&row| weights.values[row as usize]));
        self.totals.clear();
        self.planes.clear();
        let is_mixed = match criterion.classifies() {
            true => self.load_classes(data, criterion, rows),
            false => self.load_outputs(data, criterion, weights, rows),
        };
        if !is_mixed {
            return false;
        }
        self.gain_unit /= weights.total;
        if self.min_count > 1 {
            self.amounts.resize(self.amounts.len() + self.count, 1.0);
            self.totals.push(self.count as f64);
        }
        if !self.places.is_empty() {
            rows.iter().zip(0..).for_each(|(&row, place)| self.places[row as usize] = place);
        }
        true
    }

    #[inline(always)]
    fn load_classes(&mut self, data: &Ranked, criterion: Criterion, rows: &[u32]) -> bool {
        let (targets, plane_of_class, classes) =
            (data.samples.targets, &mut self.plane_of_class[..], &mut self.classes);
        self.planes.extend(rows.iter().map(|&row| {
            let class = targets[row as usize] as i32 as usize;
            if plane_of_class[class] == ABSENT {
                plane_of_class[class] = classes.len() as u32;
                classes.push(class as u32);
            }
            plane_of_class[class]
        }));
        (self.n_weight_planes, self.n_output_planes) = (classes.len(), 0);
        classes.drain(..).for_each(|class| plane_of_class[class as usize] = ABSENT);
        if self.n_weight_planes < 2 {
            return false;
        }
        self.totals.resize(self.n_weight_planes, 0.0);
        if self.n_weight_planes <= 4 {
            // Adding to so few totals in memory would wait on each addition in turn.
            (0..).zip(&mut self.totals).for_each(|(plane, total)| {
                *total = weight_where(&self.amounts, &self.planes, |it| it == plane)
            });
        } else {
            self.planes
                .iter()
                .zip(&self.amounts)
                .for_each(|(&plane, weight)| self.totals[plane as usize] += weight);
        }
        self.weight = self.totals.iter().sum();
        (self.score, self.gain_unit) = match criterion {
            Criterion::Gini => {
                (self.totals.iter().map(|it| it * it).sum::<f64>() / self.weight, 1.0)
            }
            _ => (
                self.totals.iter().map(|&it| x_ln_x(it)).sum::<f64>() - x_ln_x(self.weight),
                std::f64::consts::LOG2_E,
            ),
        };
        self.least_gain = NOISE * self.weight;
        true
    }

    #[inline(always)]
    fn load_outputs(
        &mut self,
        data: &Ranked,
        criterion: Criterion,
        weights: &RowWeights,
        rows: &[u32],
    ) -> bool {
        let (count, width, targets) = (self.count, data.width, data.samples.targets);
        self.weight = self.amounts.iter().sum();
        self.totals.push(self.weight);
        self.means.clear();
        let mut reach: f64 = 0.0;
        for output in 0..width {
            // Counting from one of the values keeps those far from zero exact.
            let first = targets[rows[0] as usize * width + output];
            self.amounts
                .extend(rows.iter().map(|&row| targets[row as usize * width + output] - first));
            let mut sum = 0.0;
            for (weight, &value) in self.layer(0).iter().zip(self.layer(1 + output)) {
                sum += weight * value;
                reach = if value.abs() > reach { value.abs() } else { reach };
            }
            self.means.push(sum / self.weight);
        }
        if reach == 0.0 {
            return false;
        }
        self.planes.resize(count, 0);
        (self.n_weight_planes, self.n_output_planes) = (1, width);
        if criterion == Criterion::AbsoluteError {
            self.load_deviations();
            return true;
        }
        // Counts multiply after rounding, which gives just what repeated rows would.
        let scale = power_of_two_below(2f64.powi(49) / (reach * self.weight));
        let rounder = if weights.are_counts { ROUNDER } else { 0.0 };
        let (row_weights, layers) = self.amounts.split_at_mut(count);
        self.score = 0.0;
        for (layer, mean) in layers.chunks_exact_mut(count).zip(&self.means) {
            let mut total = 0.0;
            for (value, weight) in layer.iter_mut().zip(&*row_weights) {
                *value = ((*value - mean) * scale + rounder - rounder) * weight + ROUNDER - ROUNDER;
                total += *value;
            }
            self.totals.push(total);
            self.score += total * total / self.weight;
        }
        self.least_gain = NOISE * NOISE * (reach * scale).powi(2) * self.weight;
        self.gain_unit = 1.0 / (scale * scale * width as f64);
        true
    }

    fn load_deviations(&mut self) {
        self.deviations.clear();
        self.deviations.extend(self.amounts.drain(self.count..));
        self.score = 0.0;
        for layer in self.deviations.chunks_exact_mut(self.count) {
            let mut items: Vec<_> =
                layer.iter().zip(&self.amounts).map(|(&y, &w)| (y, w as u64)).collect();
            let median = weighted_quantile(&mut items, 0.5);
            for (value, weight) in layer.iter_mut().zip(&self.amounts) {
                *value -= median;
                self.score += weight * value.abs();
            }
        }
        self.least_gain = 1e3 * NOISE * self.score;
        self.gain_unit = 1.0 / self.n_output_planes as f64;
        self.n_output_planes = 0;
    }
}
