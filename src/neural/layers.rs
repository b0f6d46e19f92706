//! The shape of a network, and where its parameters lie.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::math::elementary::exp;
use crate::math::simd::vectorized;
use crate::math::single::{LINE, Singles};
use crate::optim::momentum::NEGLIGIBLE;
use crate::runtime::random::Generator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    Tanh,
    Logistic,
    Identity,
}

impl Activation {
    #[inline(always)]
    pub fn apply(self, values: &mut [f32]) {
        let logistic = |x: f32| 1.0 / (1.0 + exp(-f64::from(x).clamp(-30.0, 30.0)));
        match self {
            Self::Relu => values.iter_mut().for_each(|it| *it = if *it < 0.0 { 0.0 } else { *it }),
            Self::Tanh => {
                values.iter_mut().for_each(|it| *it = (2.0 * logistic(2.0 * *it) - 1.0) as f32)
            }
            Self::Logistic => values.iter_mut().for_each(|it| *it = logistic(*it) as f32),
            Self::Identity => {}
        }
    }

    /// Multiplies rows of `width` errors by the derivative at their units, whose rows lie `stride`
    /// apart. The share `kept` of the units survived dropout, and were scaled up for it.
    pub fn pass_back(
        self,
        errors: &mut [f32],
        (units, stride): (&[f32], usize),
        width: usize,
        kept: f32,
    ) {
        let gain = 1.0 / kept;
        let at_zero = if kept < 1.0 { 0.0 } else { 1.0 };
        macro_rules! each {
            (|$value:pat_param| $slope:expr) => {
                vectorized!(simd => for (errors, units) in errors.chunks_exact_mut(width).zip(units.chunks_exact(stride)) {
                    let splat = |it: f32| f32x16::splat(simd, it);
                    for (out, units) in errors.chunks_exact_mut(LINE).zip(units.chunks_exact(LINE)) {
                        let units = f32x16::from_slice(simd, units);
                        let $value = (units * kept, splat(0.0), splat(1.0));
                        let error = f32x16::from_slice(simd, out) * $slope * units.simd_eq(splat(0.0)).select(splat(at_zero), splat(gain));
                        error.abs().simd_lt(splat(NEGLIGIBLE)).select(splat(0.0), error).store_slice(out);
                    }
                })
            };
        }
        match self {
            Self::Relu => each!(|(it, zero, one)| it.simd_gt(zero).select(one, zero)),
            Self::Tanh => each!(|(it, _, one)| one - it * it),
            Self::Logistic => each!(|(it, _, one)| it * (one - it)),
            Self::Identity => each!(|(_, _, one)| one),
        }
    }
}

/// A padded row of weights for each input, and then one of biases.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    pub width: usize,
    pub start: usize,
}

impl Layer {
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + (self.inputs + 1) * self.width
    }

    /// The same without the biases.
    pub fn weights(&self) -> Range<usize> {
        self.start..self.start + self.inputs * self.width
    }
}

#[derive(Clone)]
pub struct Network {
    pub layers: Vec<Layer>,
    pub activation: Activation,
    pub parameters: Singles,
}

impl Network {
    /// `sizes` runs from the inputs to the outputs.
    pub fn zeros(sizes: &[usize], activation: Activation) -> Self {
        let mut end = 0;
        let layer = |pair: &[usize]| {
            let layer = Layer {
                inputs: pair[0],
                outputs: pair[1],
                width: pair[1].next_multiple_of(LINE),
                start: end,
            };
            end = layer.span().end;
            layer
        };
        let layers = sizes.windows(2).map(layer).collect();
        Self { layers, activation, parameters: Singles::zeros(end) }
    }

    /// Uniform within the limits of Glorot and Bengio (2010).
    pub fn random(sizes: &[usize], activation: Activation, random: &mut Generator) -> Self {
        let mut network = Self::zeros(sizes, activation);
        for layer in &network.layers {
            let limit = (if activation == Activation::Logistic { 2.0 } else { 6.0 }
                / (layer.inputs + layer.outputs) as f32)
                .sqrt();
            for row in network.parameters[layer.span()].chunks_exact_mut(layer.width) {
                row[..layer.outputs].fill_with(|| limit * (2.0 * random.random::<f32>() - 1.0));
            }
        }
        network
    }

    pub fn last(&self) -> Layer {
        self.layers[self.layers.len() - 1]
    }

    /// Where each row of parameters lies, without its padding.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.layers
            .iter()
            .flat_map(|it| it.span().step_by(it.width).map(|start| start..start + it.outputs))
    }

    /// Lays out a value for each parameter as the parameters are. Any that are lacking are zero.
    pub fn pad(&self, mut values: &[f32]) -> Singles {
        let mut padded = Singles::zeros(self.parameters.len());
        for row in self.rows() {
            if let Some(own) = values.split_off(..row.len()) {
                padded[row].copy_from_slice(own);
            }
        }
        padded
    }

    pub fn unpad(&self, padded: &[f32]) -> Vec<f32> {
        self.rows().map(|row| &padded[row]).collect::<Vec<_>>().concat()
    }

    /// The sum of the squared weights.
    pub fn squares(&self) -> f64 {
        let row = |values: &[f32]| f64::from(values.iter().map(|it| it * it).sum::<f32>());
        self.layers.iter().flat_map(|it| self.parameters[it.weights()].chunks(LINE)).map(row).sum()
    }
}
