//! The fitted network.

use std::sync::OnceLock;

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::descent::Learner;
use super::inputs::{Inputs, Scaling, Standards};
use super::layers::{Activation, Network};
use super::pass::{Dropout, STRETCH, stride};
use super::train::Solver;
use crate::data::table::{Rows, Table};
use crate::error::{Result, ensure};
use crate::loss::Link;
use crate::math::outputs::{best_classes, interleave};
use crate::math::single::Singles;
use crate::math::vector::are_finite;
use crate::math::vector::reciprocal;
use crate::optim::momentum::Rule;
use crate::runtime::Context;
use crate::storage::Stored;
use crate::storage::packed::Packed;

#[derive(Clone, Serialize, Deserialize)]
pub struct Mlp {
    /// From the inputs to the outputs.
    pub sizes: Vec<usize>,
    pub activation: Activation,
    pub(super) link: Link,
    /// Of the inputs, and of targets that are numbers.
    pub(super) standards: [Standards; 2],
    /// For each layer, a row for each input and then one of biases.
    #[serde(with = "crate::storage::packed")]
    parameters: Vec<f32>,
    /// In that order, or nothing if none is.
    pruned: Vec<bool>,
    /// The optimiser's state, in that order too.
    moments: [Packed<f32>; 2],
    pub(super) has_adam_moments: bool,
    steps: u64,
    #[serde(skip)]
    prepared: OnceLock<(Network, [Scaling; 2])>,
}

impl Stored for Mlp {
    fn validate(&self) -> Result<()> {
        let (sizes, count) = (&self.sizes, self.parameters.len());
        let has_sizes = sizes.len() > 1 && sizes.iter().all(|it| (1..=count).contains(it));
        ensure!(has_sizes, Damaged, "its layers are malformed");
        let (outputs, needed) = (
            sizes[sizes.len() - 1],
            sizes.windows(2).map(|it| (it[0] as u128 + 1) * it[1] as u128).sum::<u128>(),
        );
        ensure!(
            needed == count as u128
                && [self.pruned.len(), self.moments[0].0.len(), self.moments[1].0.len()]
                    .iter()
                    .all(|it| [0, count].contains(it))
                && self.standards[0].surveys.len() == sizes[0]
                && self.standards[1].surveys.len()
                    == if self.link == Link::Identity { outputs } else { 0 }
                && (self.link != Link::Logit || outputs == 1)
                && self.steps < 1 << 62,
            Damaged,
            "its weights do not match its layers"
        );
        let are_sound = self.parameters.iter().fold(true, |all, it| all & it.is_finite());
        ensure!(are_sound, Damaged, "a weight is not finite");
        Ok(())
    }
}

impl Mlp {
    pub(super) fn new(
        learner: &Learner,
        (sizes, link): (Vec<usize>, Link),
        standards: [Standards; 2],
        solver: Solver,
    ) -> Self {
        let network = &learner.network;
        let has_adam_moments = matches!(solver, Solver::Steps(Rule::Adam { .. }));
        let is_kept = [matches!(solver, Solver::Steps(_)), has_adam_moments];
        Self {
            sizes,
            activation: network.activation,
            link,
            standards,
            parameters: network.unpad(&network.parameters),
            pruned: learner
                .mask
                .iter()
                .flat_map(|mask| network.unpad(mask))
                .map(|it| it == 0.0)
                .collect(),
            moments: [0, 1].map(|at| {
                Packed(if is_kept[at] { network.unpad(&learner.moments[at]) } else { Vec::new() })
            }),
            has_adam_moments,
            steps: learner.steps,
            prepared: OnceLock::new(),
        }
    }

    fn prepared(&self) -> &(Network, [Scaling; 2]) {
        self.prepared.get_or_init(|| {
            let mut network = Network::zeros(&self.sizes, self.activation);
            network.parameters = network.pad(&self.parameters);
            (network, self.standards.each_ref().map(Standards::scaling))
        })
    }

    pub(super) fn resumed(&self) -> Learner {
        let network = self.prepared().0.clone();
        let mask = (!self.pruned.is_empty()).then(|| {
            network.pad(&self.pruned.iter().map(|&it| f32::from(!it)).collect::<Vec<_>>())
        });
        Learner {
            moments: self.moments.each_ref().map(|it| network.pad(&it.0)),
            network,
            mask,
            steps: self.steps,
        }
    }

    /// With this share of all weights, the smallest in standardised units, held at zero.
    pub fn pruned(&self, share: f64) -> Self {
        let (mut weights, mut start) = (Vec::new(), 0);
        for pair in self.sizes.windows(2) {
            weights.extend(start..start + pair[0] * pair[1]);
            start += (pair[0] + 1) * pair[1];
        }
        // The weights of a constant column do nothing, whatever their size.
        let factors = &self.prepared().1[0].factors;
        let size = |at: usize| {
            if factors.get(at / self.sizes[1]) == Some(&0.0) {
                0.0
            } else {
                self.parameters[at].abs()
            }
        };
        weights.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
        let mut model = Self { prepared: OnceLock::new(), ..self.clone() };
        model.pruned.resize(start, false);
        for &at in weights.iter().take((share * weights.len() as f64).round() as usize) {
            (model.pruned[at], model.parameters[at]) = (true, 0.0);
            model.moments.iter_mut().filter_map(|it| it.0.get_mut(at)).for_each(|it| *it = 0.0);
        }
        model
    }

    /// Each layer's weights and biases, in the units of X and y.
    pub fn layers(&self) -> Vec<(Array2<f64>, Array1<f64>)> {
        let (mut rest, [inputs, outputs]) =
            (self.parameters.iter().map(|&it| f64::from(it)), &self.prepared().1);
        let mut next = || rest.next().expect("the length was checked");
        let layer = |pair: &[usize]| {
            (
                Array2::from_shape_simple_fn((pair[0], pair[1]), &mut next),
                Array1::from_shape_simple_fn(pair[1], &mut next),
            )
        };
        let mut layers: Vec<_> = self.sizes.windows(2).map(layer).collect();
        let (weights, biases) = &mut layers[0];
        for ((mut row, &centre), &factor) in
            weights.rows_mut().into_iter().zip(&inputs.centres).zip(&inputs.factors)
        {
            row *= factor;
            biases.scaled_add(-centre, &row);
        }
        let (weights, biases) = layers.last_mut().expect("there is a layer");
        for (k, (centre, &factor)) in outputs.centres.iter().zip(&outputs.factors).enumerate() {
            weights.column_mut(k).mapv_inplace(|it| it * reciprocal(factor));
            biases[k] = biases[k] * reciprocal(factor) + centre;
        }
        layers
    }

    pub fn n_responses(&self) -> usize {
        self.link.responses(self.sizes[self.sizes.len() - 1])
    }

    /// Calls `finish` with a stretch's raw outputs, one after another, and its part of the result.
    fn predict<T: bytemuck::Zeroable + Send>(
        &self,
        context: &Context,
        table: &Table,
        width: usize,
        finish: impl Fn(&mut [f64], usize, &mut [T]) + Sync,
    ) -> Result<Array2<T>> {
        let ((network, [scaling, outputs]), n_rows) = (self.prepared(), table.n_rows());
        table.require_columns(self.sizes[0])?;
        let cost = n_rows * (20 + network.parameters.len() / 50);
        let step = STRETCH * (n_rows / (32 * STRETCH)).clamp(1, 4);
        context.fill_rows((n_rows, width), (step, cost), |part, out| {
            let (count, numbers) =
                (part.len(), std::array::from_fn::<_, STRETCH, _>(|it| it as u32));
            // One allocation holds every layer's values, since a single row's time goes on these.
            let lengths = self
                .sizes
                .iter()
                .enumerate()
                .map(|(at, &it)| stride(if at == 0 && scaling.is_sparse { 0 } else { it }));
            let mut buffer = Singles::zeros(count.min(STRETCH) * lengths.clone().sum::<usize>());
            let mut scratch = Vec::new();
            for (start, out) in part.step_by(STRETCH).zip(out.chunks_mut(STRETCH * width)) {
                let (rows, mut rest) = (&numbers[..out.len() / width], &mut buffer[..]);
                let mut values: Vec<_> = lengths
                    .clone()
                    .filter_map(|it| rest.split_off_mut(..it * rows.len()))
                    .collect();
                let (own, mut inputs) = (Rows::Range(start..start + rows.len()), Inputs::InPlace);
                if scaling.is_sparse {
                    inputs = scaling.read(context, table, &own)?;
                } else {
                    scaling.write_dense(
                        (table, &own),
                        &mut scratch,
                        values[0],
                        stride(self.sizes[0]),
                    )?;
                }
                network.forward((&inputs, rows), &mut values, Dropout::default());
                let mut raw = network.separate(values[network.layers.len()]);
                ensure!(
                    are_finite(&raw),
                    Invalid,
                    "X holds values so large that a prediction overflows."
                );
                for (raw, (centre, &factor)) in raw
                    .chunks_exact_mut(rows.len())
                    .zip(outputs.centres.iter().zip(&outputs.factors))
                {
                    raw.iter_mut().for_each(|it| *it = *it * reciprocal(factor) + centre);
                }
                finish(&mut raw, rows.len(), out);
            }
            Ok(())
        })
    }

    pub fn responses(&self, context: &Context, table: &Table) -> Result<Array2<f64>> {
        self.predict(context, table, self.n_responses(), |raw, count, out| {
            interleave(&mut self.link.respond(raw, count), count, out)
        })
    }

    pub fn classes(&self, context: &Context, table: &Table) -> Result<Array2<u32>> {
        self.predict(context, table, 1, best_classes)
    }
}
