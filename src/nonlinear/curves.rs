//! Fits and evaluates a program on curves of equal length.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use ndarray::{Array3, ArrayView2};

use super::estimate::Estimate;
use super::program::{Machine, Program};
use crate::error::{Result, ensure};
use crate::loss::Loss;
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES, dot, padded};
use crate::optim::least_squares::{BLOCK, Linearised, Reason, Residuals, Settings, cost_of};
use crate::runtime::{Context, reserve_memory, zeroed};

/// Each matrix has a contiguous row for each curve, or one row that all share.
pub struct Curves<'a> {
    program: &'a Program,
    columns: Vec<ArrayView2<'a, f64>>,
    count: usize,
    n_points: usize,
}

fn row<'a>(matrix: &ArrayView2<'a, f64>, curve: usize) -> &'a [f64] {
    let (all, width) = (matrix.to_slice().expect("its layout was checked"), matrix.ncols());
    &all[if matrix.nrows() == 1 { 0 } else { curve * width }..][..width]
}

fn check(matrix: &ArrayView2<f64>, (count, width): (usize, usize)) -> Result<()> {
    let fits = matrix.is_standard_layout()
        && matrix.ncols() == width
        && [1, count].contains(&matrix.nrows());
    ensure!(fits, Invalid, "An array does not match {count} curves of {width} values.");
    Ok(())
}

/// A point whose target is NaN is absent.
#[derive(Clone, Copy)]
struct Points<'a> {
    columns: &'a [&'a [f64]],
    targets: &'a [f64],
    /// What each residual is multiplied by.
    factors: Option<&'a [f64]>,
}

struct Workspace<'a> {
    machine: Machine<'a>,
    /// The weighted derivatives and residuals of a block.
    block: Aligned,
    /// A block's factors, which are zero for absent points, and then its weighted targets.
    observed: Aligned,
    /// Which points those are, how many of them are present, and their targets' sum of squares.
    loaded: (Range<usize>, usize, f64),
}

impl<'a> Workspace<'a> {
    fn new(program: &'a Program, n_points: usize) -> Self {
        let machine = Machine::new(&program.derivatives, n_points);
        let (block, observed) = (
            Aligned::zeros(machine.width * (program.n_parameters + 1)),
            Aligned::zeros(2 * machine.width),
        );
        Self { machine, block, observed, loaded: (0..0, 0, 0.0) }
    }

    fn load(&mut self, points: Points, own: Range<usize>) {
        let ((factors, targets), mut count) = (self.observed.split_at_mut(self.machine.width), 0);
        let given = points.factors.map_or(&[1.0; BLOCK][..], |it| &it[own.clone()]);
        vectorized!(_ => {
            let outs = factors.iter_mut().zip(targets.iter_mut());
            for ((factor, target), (&given, &y)) in outs.zip(given.iter().zip(&points.targets[own.clone()])) {
                (*factor, *target) = if y.is_nan() { (0.0, 0.0) } else { (given, given * y) };
                count += usize::from(!y.is_nan());
            }
        });
        factors[own.len()..].fill(0.0);
        targets[own.len()..].fill(0.0);
        self.loaded = (own, count, dot(targets, targets));
    }

    fn linearise(
        &mut self,
        context: &Context,
        points: Points,
        (loss, x, bar): (Loss, &[f64], f64),
        rows: Range<usize>,
    ) -> Result<Linearised> {
        let (mut sums, width) = (Linearised::new(x.len()), self.machine.width);
        self.machine.set(x);
        for (block, start) in rows.clone().step_by(width).enumerate() {
            if block % 32 == 31 {
                context.check()?;
            }
            let own = start..rows.end.min(start + width);
            let (height, size) = (padded(own.len()), x.len());
            self.machine.run(points.columns, own.clone());
            if self.loaded.0 != own {
                self.load(points, own.clone());
            }
            let (factors, targets) = self.observed.split_at(width);
            vectorized!(simd => {
                let (zero, load) = (f64x8::splat(simd, 0.0), |it: &[f64]| f64x8::from_slice(simd, it));
                for (at, (out, values)) in self.block.chunks_exact_mut(width).zip(self.machine.outputs()).enumerate() {
                    let observed = factors[..height].as_chunks::<LANES>().0.iter().zip(targets.as_chunks::<LANES>().0);
                    for ((out, values), (factors, targets)) in out.as_chunks_mut::<LANES>().0.iter_mut().zip(values.as_chunks::<LANES>().0).zip(observed) {
                        let weighted = load(factors).simd_eq(zero).select(zero, load(factors) * load(values));
                        (if at == size { weighted - load(targets) } else { weighted }).store_slice(out);
                    }
                }
            });
            let (_, count, squares) = self.loaded;
            sums.squared_targets += squares;
            if bar == f64::NEG_INFINITY {
                sums.cost += cost_of(loss, &self.block[size * width..][..height]);
                continue;
            }
            sums.add(context, loss, &mut self.block, (own.len(), count))?;
        }
        Ok(sums)
    }
}

struct Curve<'a, 'b> {
    program: &'a Program,
    points: Points<'b>,
    workspace: &'b mut Workspace<'a>,
}

impl Program {
    /// Nanoseconds to linearise at a point.
    fn point_cost(&self) -> usize {
        (self.derivatives.cost + 1.0) as usize + self.n_parameters.pow(2) / 16
    }
}

impl Residuals for Curve<'_, '_> {
    /// Most steps are taken, so derivatives are computed along with every cost that could pass.
    fn evaluate(
        &mut self,
        context: &Context,
        loss: Loss,
        x: &[f64],
        bar: f64,
    ) -> Result<Linearised> {
        let (program, points, n_points) = (self.program, self.points, self.points.targets.len());
        if n_points <= 16 * BLOCK {
            return self.workspace.linearise(context, points, (loss, x, bar), 0..n_points);
        }
        Linearised::over(context, (n_points, program.point_cost()), |rows| {
            Workspace::new(program, n_points).linearise(context, points, (loss, x, bar), rows)
        })
    }
}

impl<'a> Curves<'a> {
    pub fn new(
        program: &'a Program,
        columns: Vec<ArrayView2<'a, f64>>,
        (count, n_points): (usize, usize),
    ) -> Result<Self> {
        ensure!(
            columns.len() == program.n_columns,
            Invalid,
            "The model needs {} predictors.",
            program.n_columns
        );
        columns.iter().try_for_each(|it| check(it, (count, n_points)))?;
        Ok(Self { program, columns, count, n_points })
    }

    fn columns_of(&self, curve: usize) -> Vec<&'a [f64]> {
        self.columns.iter().map(|it| row(it, curve)).collect()
    }

    pub fn fit(
        &self,
        context: &Context,
        (targets, factors): (ArrayView2<f64>, Option<ArrayView2<f64>>),
        starts: ArrayView2<f64>,
        settings: &Settings,
    ) -> Result<Vec<Estimate>> {
        let (program, size) = (self.program, self.program.n_parameters);
        factors
            .iter()
            .chain([&targets])
            .try_for_each(|it| check(it, (self.count, self.n_points)))?;
        check(&starts, (self.count, size))?;
        ensure!(settings.bounds.len() == size, Invalid, "Each parameter needs its bounds.");
        let matrices = 3 * self.count + 32.min(self.n_points / BLOCK / 16);
        reserve_memory(8.0 * matrices as f64 * (size as f64 + 3.0).powi(2), || {
            format!("Fitting {size} parameters to {} curves", self.count)
        })?;
        let n_free = (0..size).filter(|&j| !settings.is_fixed(j)).count();
        let curve_cost = 10 * (500 + self.n_points * program.point_cost());
        let step = (100_000 / curve_cost).max(1);
        let groups =
            context.map((0..self.count).step_by(step), self.count * curve_cost, |first| {
                let workspace = &mut Workspace::new(program, self.n_points);
                let fit = |curve: usize| {
                    let (columns, start) = (&self.columns_of(curve), row(&starts, curve));
                    let points = Points {
                        columns,
                        targets: row(&targets, curve),
                        factors: factors.as_ref().map(|it| row(it, curve)),
                    };
                    if points.targets.iter().filter(|it| !it.is_nan()).take(n_free.max(1)).count()
                        < n_free.max(1)
                    {
                        return Ok(Estimate::failed(size, Reason::TooFewRows));
                    }
                    workspace.loaded.0 = 0..0;
                    let mut estimate = Estimate::new(
                        context,
                        &mut Curve { program, points, workspace },
                        start,
                        settings,
                    )?;
                    if self.count > 1 {
                        estimate.costs = Vec::new();
                    }
                    Ok(estimate)
                };
                (first..self.count.min(first + step)).map(fit).collect::<Result<Vec<_>>>()
            })?;
        Ok(groups.into_iter().flatten().collect())
    }

    /// For each curve and point, the derivatives if they are wanted, and then the value.
    pub fn evaluate(
        &self,
        context: &Context,
        parameters: ArrayView2<f64>,
        with_derivatives: bool,
    ) -> Result<Array3<f64>> {
        const STRETCH: usize = 16 * BLOCK;
        let program = self.program;
        check(&parameters, (self.count, program.n_parameters))?;
        let (routine, depth) = if with_derivatives {
            (&program.derivatives, program.n_parameters + 1)
        } else {
            (&program.value, 1)
        };
        let total = self.count as f64 * self.n_points as f64;
        reserve_memory(8.0 * total * depth as f64, || format!("Evaluating {total} points"))?;
        let mut all = zeroed(self.count * self.n_points * depth);
        let curves = all.chunks_mut((self.n_points * depth).max(1)).enumerate();
        let parts = curves.flat_map(|(curve, out)| {
            out.chunks_mut(STRETCH * depth).enumerate().map(move |it| (curve, it))
        });
        context.map(
            parts,
            (total * (routine.cost + depth as f64)) as usize,
            |(curve, (part, out))| {
                let (mut machine, columns) =
                    (Machine::new(routine, self.n_points), self.columns_of(curve));
                machine.set(row(&parameters, curve));
                for (block, out) in out.chunks_mut(machine.width * depth).enumerate() {
                    let start = part * STRETCH + block * machine.width;
                    machine.run(&columns, start..start + out.len() / depth);
                    for (k, values) in machine.outputs().enumerate() {
                        out[k..]
                            .iter_mut()
                            .step_by(depth)
                            .zip(values)
                            .for_each(|(out, &it)| *out = it);
                    }
                }
                Ok(())
            },
        )?;
        Ok(Array3::from_shape_vec((self.count, self.n_points, depth), all)
            .expect("the length matches"))
    }
}
