//! An expression compiled to steps over registers, each of which holds a block of points.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::derivative::{COLUMNS, Graph};
use super::operation::Operation;
use crate::error::{Result, ensure};
use crate::math::simd::vectorized;
use crate::math::vector::{Aligned, LANES, padded};
use crate::optim::least_squares::BLOCK;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of a float.
    Constant(u64),
    Parameter(u32),
    Column(u32),
    /// With the places of earlier nodes. The last operand is repeated to make three.
    Apply(Operation, [u32; 3]),
}

impl Node {
    pub fn constant(value: f64) -> Self {
        Self::Constant(value.to_bits())
    }
}

/// The nodes that some outputs need. Each writes the register of its own number.
pub struct Routine {
    nodes: Vec<Node>,
    /// This many come first and read no column, so they are computed once for all blocks.
    n_uniform: usize,
    /// Those of them that later nodes or outputs read.
    spread: Vec<usize>,
    outputs: Vec<usize>,
    /// Nanoseconds for a point.
    pub cost: f64,
}

pub struct Program {
    pub n_parameters: usize,
    pub n_columns: usize,
    pub value: Routine,
    /// The derivative by each parameter, and then the value.
    pub derivatives: Routine,
}

impl Program {
    /// Compiles an expression whose value is its last node.
    pub fn new(expression: &[Node], n_parameters: usize, n_columns: usize) -> Result<Self> {
        let is_sound = expression.iter().enumerate().all(|(place, node)| match *node {
            Node::Constant(_) => true,
            Node::Parameter(j) => (j as usize) < n_parameters,
            Node::Column(j) => (j as usize) < n_columns,
            Node::Apply(_, operands) => operands.iter().all(|&it| (it as usize) < place),
        });
        ensure!(
            is_sound && !expression.is_empty() && (1..=1 << 20).contains(&n_parameters),
            Damaged,
            "its expression is malformed"
        );
        let (mut graph, value) = Graph::new(expression);
        let mut outputs = graph.differentiate(value, n_parameters);
        outputs.push(value);
        let (value, derivatives) = (Routine::new(&graph, &[value]), Routine::new(&graph, &outputs));
        Ok(Self { n_parameters, n_columns, value, derivatives })
    }
}

impl Routine {
    fn new(graph: &Graph, outputs: &[u32]) -> Self {
        let count = graph.nodes.len();
        let is_uniform = |place: usize| graph.sources[place] & COLUMNS == 0;
        let (mut is_needed, mut is_spread) = (vec![false; count], vec![false; count]);
        outputs
            .iter()
            .for_each(|&it| (is_needed[it as usize], is_spread[it as usize]) = (true, true));
        for place in (0..count).rev() {
            if let (true, Node::Apply(_, operands)) = (is_needed[place], graph.nodes[place]) {
                for operand in operands {
                    is_needed[operand as usize] = true;
                    is_spread[operand as usize] |= !is_uniform(place);
                }
            }
        }
        let (mut order, varying): (Vec<usize>, Vec<usize>) =
            (0..count).filter(|&it| is_needed[it]).partition(|&it| is_uniform(it));
        let n_uniform = order.len();
        order.extend(varying);
        let mut registers = vec![0; count];
        order.iter().zip(0..).for_each(|(&place, register)| registers[place] = register);
        let renumbered = |&place: &usize| match graph.nodes[place] {
            Node::Apply(operation, operands) => {
                Node::Apply(operation, operands.map(|it| registers[it as usize]))
            }
            leaf => leaf,
        };
        let nodes: Vec<Node> = order.iter().map(renumbered).collect();
        let cost_of =
            |node: &Node| if let Node::Apply(operation, _) = node { operation.cost() } else { 0.3 };
        Self {
            cost: nodes[n_uniform..].iter().map(cost_of).sum(),
            nodes,
            n_uniform,
            spread: (0..n_uniform).filter(|&it| is_spread[order[it]]).collect(),
            outputs: outputs.iter().map(|&it| registers[it as usize] as usize).collect(),
        }
    }
}

/// The registers of one thread.
pub struct Machine<'a> {
    routine: &'a Routine,
    registers: Aligned,
    /// How many points a register holds.
    pub width: usize,
}

impl<'a> Machine<'a> {
    pub fn new(routine: &'a Routine, n_points: usize) -> Self {
        let count = routine.nodes.len();
        let width = padded(n_points.min((1 << 17) / count)).clamp(LANES, BLOCK);
        Self { routine, registers: Aligned::zeros(count * width), width }
    }

    #[inline(always)]
    fn step(&mut self, register: usize, length: usize, leaf: impl FnOnce(Node, &mut [f64])) {
        let (earlier, rest) = self.registers.split_at_mut(register * self.width);
        match self.routine.nodes[register] {
            Node::Apply(operation, [a, b, c]) => {
                let operand = |it: u32| &earlier[it as usize * self.width..][..length];
                operation.apply(&mut rest[..length], [operand(a), operand(b), operand(c)]);
            }
            node => leaf(node, &mut rest[..length]),
        }
    }

    pub fn set(&mut self, parameters: &[f64]) {
        vectorized!(simd => {
            for register in 0..self.routine.n_uniform {
                self.step(register, LANES, #[inline(always)] |node, out| match node {
                    Node::Constant(bits) => out.fill(f64::from_bits(bits)),
                    Node::Parameter(j) => out.fill(parameters[j as usize]),
                    _ => {}
                });
            }
            for register in &self.routine.spread {
                let values = &mut self.registers[register * self.width..][..self.width];
                let first = f64x8::splat(simd, values[0]);
                values.as_chunks_mut::<LANES>().0.iter_mut().for_each(|out| first.store_slice(out));
            }
        });
    }

    /// Computes the outputs at up to `width` points.
    pub fn run(&mut self, columns: &[&[f64]], points: Range<usize>) {
        vectorized!(_ => for register in self.routine.n_uniform..self.routine.nodes.len() {
            self.step(register, padded(points.len()), #[inline(always)] |node, out| {
                if let Node::Column(j) = node {
                    out[..points.len()].copy_from_slice(&columns[j as usize][points.clone()]);
                }
            });
        });
    }

    #[inline(always)]
    pub fn outputs(&self) -> impl DoubleEndedIterator<Item = &[f64]> {
        self.routine.outputs.iter().map(|it| &self.registers[it * self.width..][..self.width])
    }
}
