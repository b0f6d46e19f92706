//! A filter on rows rounded to bytes, whose products are several times faster than those of f64.
//!
//! Distances between the rounded rows are exact integers. Each row keeps how far rounding moved it, so
//! by the triangle inequality the true distance is within the two moves of the rounded one. Its
//! portable sibling is the filter on f64 tiles.

mod tiles;

use tiles::{Avx2, Line, PANEL, Tile, Vnni};

use super::query::{MARGIN, Shortlist};
use crate::data::points::{Point, Points};
use crate::error::Result;
use crate::math::simd::{ROUNDER, chosen, vectorized};
use crate::math::vector::dot_with;
use crate::runtime::Context;

/// A tile of this many queries fills three quarters of the registers.
const FULL_GROUP: usize = 6;

struct Grid {
    centre: Vec<f64>,
    scale: f64,
}

impl Grid {
    /// Spans a sample of the rows. Small whole numbers land on it exactly.
    fn new(points: &Points) -> Self {
        let (mut ends, mut are_whole) = (vec![(f64::MAX, f64::MIN); points.n_columns()], true);
        for row in points.spaced(1_024) {
            for (ends, &value) in ends.iter_mut().zip(points.get(row as usize).values) {
                *ends = (ends.0.min(value), ends.1.max(value));
                are_whole &= (value + ROUNDER) - ROUNDER == value;
            }
        }
        let span = ends.iter().map(|it| it.1 - it.0).fold(1e-280, f64::max);
        let is_exact = are_whole && span <= 255.0;
        let middle = |(low, high): (f64, f64)| {
            if is_exact { (0.5 * (low + high)).ceil() } else { 0.5 * (low + high) }
        };
        Self {
            centre: ends.into_iter().map(middle).collect(),
            scale: if is_exact { 1.0 } else { (254.0 / span).min(1e150) },
        }
    }

    /// Writes a row's codes. Returns their sum and squares, and how far rounding moved the row.
    fn round(&self, point: Point, out: &mut [i8], moves: &mut Vec<f64>) -> (i32, i32, f64) {
        moves.resize(point.values.len(), 0.0);
        vectorized!(simd => {
            let (mut sum, mut squares) = (0, 0);
            for (((out, moved), value), centre) in out.iter_mut().zip(&mut *moves).zip(point.values).zip(&self.centre) {
                let exact = (value - centre) * self.scale;
                let biased = exact.clamp(-128.0, 127.0) + ROUNDER;
                let code = biased.to_bits() as i32;
                (*out, *moved) = (code as i8, exact - (biased - ROUNDER));
                (sum, squares) = (sum + code, squares + code * code);
            }
            // The last term covers the rounding of `exact`.
            (sum, squares, dot_with(simd, moves, moves).sqrt() * MARGIN + 1e-10)
        })
    }
}

/// The instructions that multiply bytes.
#[derive(Clone, Copy)]
enum Unit {
    Avx2,
    Vnni,
}

impl Unit {
    fn chosen() -> Option<Self> {
        match chosen().0 {
            "avx512" if is_x86_feature_detected!("avx512vnni") => Some(Self::Vnni),
            "avx512" | "avx2" => Some(Self::Avx2),
            _ => None,
        }
    }
}

/// Nanoseconds to score one pair of rows of this width.
pub fn pair_cost(width: usize) -> f64 {
    (0.03 + 0.0025 * width as f64) * if let Some(Unit::Vnni) = Unit::chosen() { 1.0 } else { 2.5 }
}

pub struct Bytes {
    unit: Unit,
    grid: Grid,
    /// How many groups of four columns there are.
    depth: usize,
    /// For each panel, a line of what its scores start from, then its codes.
    lines: Vec<Line>,
    moves: Vec<f64>,
    /// The largest move in each panel.
    panel_moves: Vec<f64>,
}

impl Bytes {
    /// None if this processor lacks the instructions, or the sums would overflow. The points must be dense.
    pub fn new(context: &Context, points: &Points) -> Result<Option<Self>> {
        let (count, depth) = (points.count(), points.n_columns().div_ceil(4));
        let Some(unit) = Unit::chosen().filter(|_| depth <= 4_000) else { return Ok(None) };
        let (grid, mut moves) = (Grid::new(points), vec![0.0; count]);
        let mut lines: Vec<Line> = bytemuck::zeroed_vec(count.div_ceil(PANEL) * (1 + depth));
        let panels = lines.chunks_mut(1 + depth).zip(moves.chunks_mut(PANEL)).enumerate();
        let panel_moves =
            context.map(panels, count * (10 + depth), |(panel, (lines, moves))| {
                let (lines, mut codes, mut scratch) = (
                    bytemuck::cast_slice_mut::<Line, [i32; PANEL]>(lines),
                    vec![0i32; depth],
                    Vec::new(),
                );
                for (lane, moved) in moves.iter_mut().enumerate() {
                    let (sum, squares);
                    (sum, squares, *moved) = grid.round(
                        points.get(panel * PANEL + lane),
                        bytemuck::cast_slice_mut(&mut codes),
                        &mut scratch,
                    );
                    // A query's codes are raised by 128, since one factor must have no sign.
                    lines[0][lane] = -(squares / 2) - 128 * sum;
                    lines[1..].iter_mut().zip(&codes).for_each(|(line, &four)| line[lane] = four);
                }
                Ok(moves.iter().copied().fold(0.0, f64::max))
            })?;
        Ok(Some(Self { unit, grid, depth, lines, moves, panel_moves }))
    }

    /// Returns how many rows passed the first test.
    pub fn filter(
        &self,
        context: &Context,
        queries: &Points,
        lists: &mut [Shortlist],
    ) -> Result<usize> {
        // SAFETY: `Unit::chosen` made sure of the instructions.
        unsafe {
            match (self.unit, lists.len()) {
                (Unit::Avx2, 1) => self.filter_groups::<Avx2<8>, 1>(context, queries, lists),
                (Unit::Avx2, _) => {
                    self.filter_groups::<Avx2<2>, FULL_GROUP>(context, queries, lists)
                }
                (Unit::Vnni, 1) => self.filter_groups::<Vnni, 1>(context, queries, lists),
                (Unit::Vnni, _) => self.filter_groups::<Vnni, FULL_GROUP>(context, queries, lists),
            }
        }
    }

    /// # Safety
    ///
    /// The processor must have the instructions of `T`.
    unsafe fn filter_groups<T: Tile, const GROUP: usize>(
        &self,
        context: &Context,
        queries: &Points,
        lists: &mut [Shortlist],
    ) -> Result<usize> {
        let (groups, scale) = (lists.len().div_ceil(GROUP), self.grid.scale);
        let (mut codes, mut own, mut scratch) =
            (vec![[T::code(0); GROUP]; groups * self.depth], vec![0i32; self.depth], Vec::new());
        let (mut squares, mut moves, mut reaches) =
            (vec![f64::MAX; groups * GROUP], vec![0.0; lists.len()], vec![0.0; groups * GROUP]);
        for (query, list) in lists.iter().enumerate() {
            let (_, square, moved) = self.grid.round(
                queries.get(query),
                bytemuck::cast_slice_mut(&mut own),
                &mut scratch,
            );
            (squares[query], moves[query], reaches[query]) =
                (f64::from(square), moved, list.reach * scale + moved);
            let outs = codes[query / GROUP * self.depth..].iter_mut();
            outs.zip(&own)
                .for_each(|(out, four)| out[query % GROUP] = T::code(four ^ 0x8080_8080u32 as i32));
        }
        let (mut bars, mut scores, mut passes) =
            (vec![0; groups * GROUP], [bytemuck::Zeroable::zeroed(); GROUP], 0);
        for (panel, (lines, worst)) in
            self.lines.chunks_exact(1 + self.depth).zip(&self.panel_moves).enumerate()
        {
            if panel % 256 == 255 {
                context.check()?;
            }
            let bar = |square: f64, reach: f64| {
                let least = 0.5 * (square - (reach + worst) * (reach + worst)) - 1.0;
                (least.clamp(-2e9, 2e9) + ROUNDER).to_bits() as i32
            };
            if bars.len() == 1 {
                bars[0] = bar(squares[0], reaches[0]);
            } else {
                vectorized!(_ => for ((out, &square), &reach) in bars.iter_mut().zip(&squares).zip(&reaches) {
                    *out = bar(square, reach);
                });
            }
            let present = u64::MAX >> (PANEL - (self.moves.len() - panel * PANEL).min(PANEL));
            for (group, (codes, bars)) in
                codes.chunks_exact(self.depth).zip(bars.as_chunks().0).enumerate()
            {
                // SAFETY: the caller made sure of the instructions.
                let passed = unsafe { T::score(lines, codes, bars, &mut scores) };
                for (at, passed) in passed.into_iter().enumerate().filter(|it| it.1 != 0) {
                    let (query, mut passed) = (group * GROUP + at, passed & present);
                    let scores: &[i32; PANEL] = bytemuck::cast_ref(&scores[at]);
                    while passed != 0 {
                        let lane = passed.trailing_zeros() as usize;
                        let (row, square) =
                            (panel * PANEL + lane, squares[query] - 2.0 * f64::from(scores[lane]));
                        (passed, passes) = (passed & (passed - 1), passes + 1);
                        if square <= (reaches[query] + self.moves[row]).powi(2) {
                            let moved = moves[query] + self.moves[row];
                            let (lower, upper) =
                                (square.max(0.0).sqrt() - moved, (square + 1.0).sqrt() + moved);
                            lists[query].offer(row as u32, lower / scale, upper / scale);
                            reaches[query] = lists[query].reach * scale + moves[query];
                        }
                    }
                }
            }
        }
        Ok(passes)
    }
}
