//! The kernel matrix of an SVM's training rows, which is never held whole unless it is small.

use std::ops::Range;
use std::sync::OnceLock;

use super::function::Kernel;
use crate::data::points::Points;
use crate::data::table::Rows;
use crate::data::tiles::Probes;
use crate::error::Result;
use crate::math::simd::vectorized;
use crate::math::vector::{add_scaled, dot_with};
use crate::optim::smo::KernelMatrix;
use crate::runtime::Context;

/// The rows of all classes, one class after another, and what pairs of classes share.
pub struct Training<'a> {
    kernel: Kernel,
    /// The kernel is between `rows` and `columns`, which differ only if it is precomputed.
    rows: &'a Points,
    columns: &'a Points,
    groups: Vec<Range<usize>>,
    probes: Vec<OnceLock<Probes<&'a Points>>>,
    /// Each row's kernel with its own class, if all of that fits half the cache.
    within: Vec<OnceLock<Box<[f64]>>>,
    /// How many values the cache may hold.
    capacity: usize,
}

impl<'a> Training<'a> {
    pub fn new(
        kernel: Kernel,
        (rows, columns): (&'a Points, &'a Points),
        starts: &[usize],
        bytes: f64,
    ) -> Self {
        let groups: Vec<Range<usize>> = starts.windows(2).map(|it| it[0]..it[1]).collect();
        let (capacity, own) =
            ((bytes / 8.0) as usize, groups.iter().map(|it| it.len().pow(2)).sum::<usize>());
        let shares = groups.len() > 2 && 2 * own <= capacity;
        Self {
            kernel,
            rows,
            columns,
            probes: groups.iter().map(|_| OnceLock::new()).collect(),
            within: (0..if shares { rows.count() } else { 0 }).map(|_| OnceLock::new()).collect(),
            capacity: capacity - if shares { own } else { 0 },
            groups,
        }
    }

    /// The matrix among some classes, for one of `concurrent` solvers.
    pub fn matrix(&self, groups: &[usize], concurrent: usize) -> Matrix<'_, 'a> {
        let members: Vec<u32> =
            groups.iter().flat_map(|&it| self.groups[it].clone()).map(|it| it as u32).collect();
        let (n, room) = (members.len(), self.capacity / members.len());
        // A cheap value is computed again sooner than it is fetched from memory.
        let is_cached = room >= n || (room >= n / 8 && self.kernel.cost(self.columns) > 3.0);
        let cache = is_cached.then(|| Cache {
            rows: vec![None; n],
            used: vec![0; n],
            clock: 0,
            held: 0,
            room: room / concurrent,
        });
        Matrix { training: self, groups: groups.to_vec(), members, cache }
    }
}

struct Cache {
    rows: Vec<Option<Box<[f64]>>>,
    /// When each row was last asked for.
    used: Vec<usize>,
    clock: usize,
    held: usize,
    room: usize,
}

impl Cache {
    /// Lists which of some rows are absent, and drops the stalest others to make room for them.
    fn admit(&mut self, wanted: &[u32]) -> Vec<u32> {
        self.clock += 1;
        wanted.iter().for_each(|&i| self.used[i as usize] = self.clock);
        let absent: Vec<u32> =
            wanted.iter().copied().filter(|&i| self.rows[i as usize].is_none()).collect();
        self.held += absent.len();
        if self.held > self.room {
            let is_idle = |&i: &usize| self.rows[i].is_some() && self.used[i] < self.clock;
            let mut idle: Vec<usize> = (0..self.rows.len()).filter(is_idle).collect();
            idle.sort_unstable_by_key(|&i| self.used[i]);
            idle.truncate(self.held - self.room);
            self.held -= idle.len();
            idle.into_iter().for_each(|i| self.rows[i] = None);
        }
        absent
    }

    fn row(&self, i: u32) -> &[f64] {
        self.rows[i as usize].as_deref().expect("rows are fetched first")
    }
}

pub struct Matrix<'t, 'a> {
    training: &'t Training<'a>,
    groups: Vec<usize>,
    /// Each variable's training row.
    pub members: Vec<u32>,
    cache: Option<Cache>,
}

impl Matrix<'_, '_> {
    fn rows_of(&self, variables: &[u32]) -> Vec<u32> {
        variables.iter().map(|&i| self.members[i as usize]).collect()
    }

    /// Whole rows of the matrix, for some training rows.
    fn compute(&self, context: &Context, rows: &[u32]) -> Result<Vec<Box<[f64]>>> {
        let training = self.training;
        let (mut out, mut first) =
            (vec![vec![0.0; self.members.len()].into_boxed_slice(); rows.len()], 0);
        for &group in &self.groups {
            let (range, mut lacking) = (&training.groups[group], Vec::new());
            let shared = |row: u32| {
                training.within.get(row as usize).filter(|_| range.contains(&(row as usize)))
            };
            for (at, &row) in rows.iter().enumerate() {
                match shared(row).and_then(OnceLock::get) {
                    Some(known) => out[at][first..][..range.len()].copy_from_slice(known),
                    None => lacking.push(at),
                }
            }
            let probes = training.probes[group].get_or_init(|| {
                Probes::new(training.columns, range.clone().map(|it| it as u32).collect())
            });
            let listed: Vec<u32> = lacking.iter().map(|&at| rows[at]).collect();
            training.kernel.tiles(
                context,
                (training.rows, &Rows::Listed(&listed)),
                probes,
                |mut tile| {
                    let lanes = tile.probes.clone();
                    for (at, values) in tile.each() {
                        out[lacking[at]][first..][lanes.clone()]
                            .copy_from_slice(&values[..lanes.len()]);
                    }
                },
            )?;
            for at in lacking {
                shared(rows[at])
                    .map(|it| it.get_or_init(|| out[at][first..][..range.len()].into()));
            }
            first += range.len();
        }
        Ok(out)
    }

    /// The cache, if there is one, with some variables' rows in it.
    fn fetch(&mut self, context: &Context, variables: &[u32]) -> Result<Option<&Cache>> {
        let Some(absent) = self.cache.as_mut().map(|it| it.admit(variables)) else {
            return Ok(None);
        };
        let rows = self.rows_of(&absent);
        let cost = self.training.kernel.cost(self.training.columns)
            * (rows.len() * self.members.len()) as f64;
        let step = rows.len().div_ceil(context.free_threads()).next_multiple_of(8).clamp(8, 64);
        let computed =
            context.map(rows.chunks(step), cost as usize, |rows| self.compute(context, rows))?;
        let cache = self.cache.as_mut().expect("it admitted them");
        absent
            .iter()
            .zip(computed.into_iter().flatten())
            .for_each(|(&i, row)| cache.rows[i as usize] = Some(row));
        Ok(Some(cache))
    }
}

impl KernelMatrix for Matrix<'_, '_> {
    fn block(
        &mut self,
        context: &Context,
        set: &[u32],
        stride: usize,
        out: &mut [f64],
    ) -> Result<()> {
        if let Some(cache) = self.fetch(context, set)? {
            let bands = out.chunks_mut(32 * stride).zip(set.chunks(32));
            context.map(bands, 2 * set.len() * set.len(), |(out, band)| {
                for (out, &i) in out.chunks_exact_mut(stride).zip(band) {
                    let row = cache.row(i);
                    out.iter_mut().zip(set).for_each(|(out, &j)| *out = row[j as usize]);
                }
                Ok(())
            })?;
            return Ok(());
        }
        let (training, rows) = (self.training, self.rows_of(set));
        let probes = Probes::new(training.columns, rows.clone());
        training.kernel.fill(context, (training.rows, &Rows::Listed(&rows)), &probes, stride, out)
    }

    fn subtract(
        &mut self,
        context: &Context,
        (changed, deltas): (&[u32], &[f64]),
        rows: &[u32],
        gradients: &mut [f64],
    ) -> Result<()> {
        if let Some(cache) = self.fetch(context, changed)? {
            let cost = changed.len() * gradients.len() / 5;
            context.map(gradients.chunks_mut(2_048).enumerate(), cost, |(part, out)| {
                changed
                    .iter()
                    .zip(deltas)
                    .for_each(|(&i, delta)| add_scaled(out, -delta, &cache.row(i)[part * 2_048..]));
                Ok(())
            })?;
            return Ok(());
        }
        let training = self.training;
        for (changed, deltas) in changed.chunks(1_080).zip(deltas.chunks(1_080)) {
            let probes = Probes::new(training.columns, self.rows_of(changed));
            let cost = training.kernel.cost(training.rows) * (changed.len() * rows.len()) as f64;
            let sums = context.map(rows.chunks(256), cost as usize, |part| {
                let (mut sums, listed) = (vec![0.0; part.len()], self.rows_of(part));
                training.kernel.tiles(
                    context,
                    (training.rows, &Rows::Listed(&listed)),
                    &probes,
                    |mut tile| {
                        let deltas = &deltas[tile.probes.clone()];
                        vectorized!(simd => for (at, values) in tile.each() {
                            sums[at] += dot_with(simd, values, deltas);
                        });
                    },
                )?;
                Ok(sums)
            })?;
            rows.iter()
                .zip(sums.into_iter().flatten())
                .for_each(|(&i, sum)| gradients[i as usize] -= sum);
        }
        Ok(())
    }

    fn is_cached(&self) -> bool {
        self.cache.is_some()
    }
}
