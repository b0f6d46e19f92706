//! A k-d tree with tight boxes, and how it is built.

mod search;

use crate::data::points::Points;
use crate::error::Result;
use crate::runtime::{Context, zeroed};

const LEAF: usize = 32;
const NO_AXIS: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// No row on the left is above this, and none on the right below.
    split: f64,
    axis: u32,
    /// How far on the right child is, the left one being next. For a leaf, its first position.
    link: u32,
    count: u32,
    /// The lowest row beneath, which settles ties without a visit.
    first: u32,
}

/// Nodes from the top down, each with the low and then the high corner of its box.
#[derive(Default)]
struct Nodes {
    nodes: Vec<Node>,
    boxes: Vec<f64>,
}

pub struct Tree {
    nodes: Nodes,
    width: usize,
    /// The row at each position.
    order: Vec<u32>,
    /// Leaf by leaf, and within a leaf column by column.
    values: Vec<f64>,
}

/// The positions under one node, while the tree grows.
struct Part<'a> {
    start: usize,
    order: &'a mut [u32],
    spare: &'a mut [u32],
    values: &'a mut [f64],
}

fn widest(points: &Points, rows: impl Iterator<Item = u32> + Clone) -> usize {
    let (width, all) = (points.n_columns(), points.values());
    let range = |axis: usize| {
        let values = rows.clone().map(|row| all[row as usize * width + axis]);
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), it| {
            (if it < low { it } else { low }, if it > high { it } else { high })
        });
        (axis, high - low)
    };
    (0..width).map(range).fold((0, 0.0), |best, it| if it.1 > best.1 { it } else { best }).0
}

impl Part<'_> {
    /// Splits at the median of a few rows, or at the true one if that is too uneven.
    fn split(self, points: &Points) -> ((usize, f64), [Self; 2]) {
        let (count, width, all) = (self.order.len(), points.n_columns(), points.values());
        let size = if count > 400 { 31 } else { 9 };
        let sample = (0..size).map(|at| self.order[(2 * at + 1) * count / (2 * size)]);
        let (mut axis, mut keys) = (widest(points, sample.clone()), [0.0; 31]);
        keys.iter_mut().zip(sample).for_each(|(key, row)| *key = all[row as usize * width + axis]);
        let mut split = *keys[..size].select_nth_unstable_by(size / 2, f64::total_cmp).1;
        let mut left = 0;
        for at in 0..count {
            let row = self.order[at];
            (self.order[left], self.spare[at - left]) = (row, row);
            left += usize::from(all[row as usize * width + axis] < split);
        }
        self.order[left..].copy_from_slice(&self.spare[..count - left]);
        if left.min(count - left) <= count / 16 {
            (axis, left) = (widest(points, self.order.iter().copied()), count / 2);
            let key = |row: u32| all[row as usize * width + axis];
            split = key(*self
                .order
                .select_nth_unstable_by(left, |&a, &b| key(a).total_cmp(&key(b)).then(a.cmp(&b)))
                .1);
        }
        let (order, spare, values) = (
            self.order.split_at_mut(left),
            self.spare.split_at_mut(left),
            self.values.split_at_mut(left * width),
        );
        let first = Part { start: self.start, order: order.0, spare: spare.0, values: values.0 };
        (
            (axis, split),
            [
                first,
                Part { start: self.start + left, order: order.1, spare: spare.1, values: values.1 },
            ],
        )
    }
}

impl Nodes {
    /// Adds a node, whose two children `grow` adds.
    fn branch(
        &mut self,
        (axis, split): (usize, f64),
        width: usize,
        mut grow: impl FnMut(&mut Self),
    ) {
        let at = self.nodes.len();
        self.nodes.push(Node { split, axis: axis as u32, link: 0, count: 0, first: 0 });
        self.boxes.resize((at + 1) * 2 * width, 0.0);
        grow(self);
        let right = self.nodes.len();
        grow(self);
        (self.nodes[at].link, self.nodes[at].first) =
            ((right - at) as u32, self.nodes[at + 1].first.min(self.nodes[right].first));
        for corner in 0..2 * width {
            let [a, b] = [at + 1, right].map(|child| self.boxes[child * 2 * width + corner]);
            self.boxes[at * 2 * width + corner] = if corner < width { a.min(b) } else { a.max(b) };
        }
    }

    fn grow(&mut self, points: &Points, part: Part) {
        let (count, width) = (part.order.len(), points.n_columns());
        if count > LEAF {
            let (split, halves) = part.split(points);
            let mut halves = halves.into_iter();
            return self.branch(split, width, |nodes| {
                nodes.grow(points, halves.next().expect("two halves"))
            });
        }
        let (first, at) = (part.order.iter().copied().fold(u32::MAX, u32::min), self.boxes.len());
        self.nodes.push(Node {
            split: 0.0,
            axis: NO_AXIS,
            link: part.start as u32,
            count: count as u32,
            first,
        });
        self.boxes
            .extend([f64::MAX, f64::MIN].into_iter().flat_map(|it| std::iter::repeat_n(it, width)));
        let (lows, highs) = self.boxes[at..].split_at_mut(width);
        for (at, &row) in part.order.iter().enumerate() {
            let corners = lows.iter_mut().zip(&mut *highs).zip(part.values.chunks_exact_mut(count));
            for (((low, high), out), &value) in corners.zip(points.get(row as usize).values) {
                (*low, *high, out[at]) = (
                    if value < *low { value } else { *low },
                    if value > *high { value } else { *high },
                    value,
                );
            }
        }
    }
}

impl Tree {
    /// The points must be dense.
    pub fn new(context: &Context, points: &Points) -> Result<Self> {
        let (count, width) = (points.count(), points.n_columns());
        let (mut order, mut spare): (Vec<u32>, _) = ((0..count as u32).collect(), vec![0; count]);
        let mut values = zeroed(count * width + LEAF);
        let mut parts =
            vec![Part { start: 0, order: &mut order, spare: &mut spare, values: &mut values }];
        let mut levels = Vec::new();
        while parts.len() < 64 && parts.iter().all(|it| it.order.len() > 2_000) {
            let (splits, halves): (Vec<_>, Vec<_>) =
                context.map(parts, 2 * count, |part| Ok(part.split(points)))?.into_iter().unzip();
            levels.push(splits);
            parts = halves.into_iter().flatten().collect();
        }
        let grown = context.map(parts, 20 * count, |part| {
            let mut nodes = Nodes::default();
            nodes.grow(points, part);
            Ok(nodes)
        })?;
        fn assemble(
            all: &mut Nodes,
            levels: &[Vec<(usize, f64)>],
            grown: &[Nodes],
            at: usize,
            width: usize,
        ) {
            let Some((splits, lower)) = levels.split_first() else {
                all.nodes.extend_from_slice(&grown[at].nodes);
                return all.boxes.extend_from_slice(&grown[at].boxes);
            };
            let mut child = 2 * at;
            all.branch(splits[at], width, |all| {
                assemble(all, lower, grown, child, width);
                child += 1;
            });
        }
        let mut nodes = Nodes::default();
        assemble(&mut nodes, &levels, &grown, 0, width);
        Ok(Self { nodes, width, order, values })
    }
}
