//! Simplifies an expression, and writes its derivatives as further nodes, in reverse mode.

use std::f64::consts::FRAC_2_SQRT_PI;

use hashbrown::HashMap;

use super::operation::Operation::{self, *};
use super::program::Node;

pub const PARAMETERS: u8 = 1;
pub const COLUMNS: u8 = 2;

/// Nodes, each of which is there only once and comes after its operands.
pub struct Graph {
    pub nodes: Vec<Node>,
    /// Which of [`PARAMETERS`] and [`COLUMNS`] each depends on.
    pub sources: Vec<u8>,
    places: HashMap<Node, u32>,
}

impl Graph {
    /// The graph of an expression whose value is its last node, and that value's place.
    pub fn new(expression: &[Node]) -> (Self, u32) {
        let room = 3 * expression.len();
        let places = HashMap::with_capacity(room);
        let mut graph =
            Self { nodes: Vec::with_capacity(room), sources: Vec::with_capacity(room), places };
        let mut places: Vec<u32> = Vec::with_capacity(expression.len());
        for &node in expression {
            places.push(match node {
                Node::Apply(operation, operands) => {
                    graph.simplified(operation, operands.map(|it| places[it as usize]))
                }
                leaf => graph.insert(leaf),
            });
        }
        (graph, places[places.len() - 1])
    }

    fn insert(&mut self, node: Node) -> u32 {
        *self.places.entry(node).or_insert_with(|| {
            self.sources.push(match node {
                Node::Constant(_) => 0,
                Node::Parameter(_) => PARAMETERS,
                Node::Column(_) => COLUMNS,
                Node::Apply(_, operands) => {
                    operands.iter().fold(0, |all, &it| all | self.sources[it as usize])
                }
            });
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }

    fn number(&mut self, value: f64) -> u32 {
        self.insert(Node::constant(value))
    }

    fn value_of(&self, place: u32) -> Option<f64> {
        if let Node::Constant(bits) = self.nodes[place as usize] {
            Some(f64::from_bits(bits))
        } else {
            None
        }
    }

    fn unary(&mut self, operation: Operation, a: u32) -> u32 {
        self.simplified(operation, [a; 3])
    }

    fn binary(&mut self, operation: Operation, a: u32, b: u32) -> u32 {
        self.simplified(operation, [a, b, b])
    }

    fn inverse(&mut self, a: u32) -> u32 {
        let one = self.number(1.0);
        self.binary(Divide, one, a)
    }

    fn simplified(&mut self, operation: Operation, operands: [u32; 3]) -> u32 {
        let [a, b, _] = operands;
        match (operation, operands.map(|it| self.value_of(it))) {
            (Multiply | Chain, [Some(1.0), ..]) => b,
            (Multiply | Chain | Divide | Power, [_, Some(1.0), _]) => a,
            (Power, [_, Some(0.5), _]) => self.unary(Sqrt, a),
            (Power, [_, Some(-1.0), _]) => self.inverse(a),
            (Power, [_, Some(exponent), _])
                if exponent.fract() == 0.0 && (2.0..=64.0).contains(&exponent.abs()) =>
            {
                let halves = [(exponent / 2.0).floor(), (exponent / 2.0).ceil()].map(|half| {
                    let half = self.number(half);
                    self.binary(Power, a, half)
                });
                self.binary(Multiply, halves[0], halves[1])
            }
            (Power, _) => {
                let size = self.unary(Absolute, a);
                let log = self.unary(Log, size);
                self.insert(Node::Apply(Power, [a, b, log]))
            }
            (_, [Some(a), Some(b), Some(c)]) => {
                let mut out = [0.0];
                operation.apply(&mut out, [&[a], &[b], &[c]]);
                self.number(out[0])
            }
            _ => self.insert(Node::Apply(operation, operands)),
        }
    }

    /// The derivative of the node at `own` by one of its operands, unless that is zero.
    fn partial(
        &mut self,
        own: u32,
        (operation, [a, b, c]): (Operation, [u32; 3]),
        operand: usize,
    ) -> Option<u32> {
        let one = self.number(1.0);
        Some(match (operation, operand) {
            (Add, 0 | 1) | (Subtract, 0) => one,
            (Subtract, 1) | (Negative, 0) => self.number(-1.0),
            (Multiply, 0) if a == b => self.binary(Add, a, a),
            (Multiply, 0) => b,
            (Multiply, 1) if a != b => a,
            (Divide, 0) => self.inverse(b),
            (Divide, 1) => {
                let inverse = self.inverse(b);
                let fall = self.unary(Negative, inverse);
                self.binary(Chain, own, fall)
            }
            (Power, 0) => {
                let less = self.binary(Subtract, b, one);
                let lower = self.binary(Power, a, less);
                self.binary(Chain, b, lower)
            }
            (Power, 1) => {
                // Powers of zero have no slope, though its logarithm is infinite.
                let log = self.simplified(Where, [a, c, a]);
                self.binary(Chain, own, log)
            }
            (Where, 1 | 2) => {
                let zero = self.number(0.0);
                self.simplified(Where, if operand == 1 { [a, one, zero] } else { [a, zero, one] })
            }
            (Absolute, 0) => {
                // A slope of one at the kink lets a parameter leave zero.
                let (zero, down) = (self.number(0.0), self.number(-1.0));
                let is_negative = self.binary(Less, a, zero);
                self.simplified(Where, [is_negative, down, one])
            }
            (Sqrt, 0) => {
                let half = self.number(0.5);
                self.binary(Divide, half, own)
            }
            (Exp, 0) => own,
            (Expm1, 0) => self.unary(Exp, a),
            (Log, 0) => self.inverse(a),
            (Log1p, 0) => {
                let sum = self.binary(Add, one, a);
                self.inverse(sum)
            }
            (Sin, 0) => self.unary(Cos, a),
            (Cos, 0) => {
                let sine = self.unary(Sin, a);
                self.unary(Negative, sine)
            }
            (Tanh, 0) => {
                let square = self.binary(Multiply, own, own);
                self.binary(Subtract, one, square)
            }
            (Arctan2, 0 | 1) => {
                let squares = [a, b].map(|it| self.binary(Multiply, it, it));
                let sum = self.binary(Add, squares[0], squares[1]);
                let (inverse, other) =
                    (self.inverse(sum), if operand == 0 { b } else { self.unary(Negative, a) });
                self.binary(Chain, other, inverse)
            }
            (Erf | Erfc, 0) => {
                let square = self.binary(Multiply, a, a);
                let fall = self.unary(Negative, square);
                let bell = self.unary(Exp, fall);
                let height =
                    self.number(if operation == Erf { FRAC_2_SQRT_PI } else { -FRAC_2_SQRT_PI });
                self.binary(Multiply, height, bell)
            }
            _ => return None,
        })
    }

    /// The places of the derivatives of `value` by each parameter.
    pub fn differentiate(&mut self, value: u32, n_parameters: usize) -> Vec<u32> {
        let (mut adjoints, mut found) =
            (vec![None; value as usize + 1], vec![self.number(0.0); n_parameters]);
        adjoints[value as usize] = Some(self.number(1.0));
        for own in (0..=value).rev() {
            match (self.nodes[own as usize], adjoints[own as usize]) {
                (Node::Parameter(j), Some(adjoint)) => found[j as usize] = adjoint,
                (Node::Apply(operation, operands), Some(adjoint)) => {
                    for (at, operand) in operands.map(|it| it as usize).into_iter().enumerate() {
                        if self.sources[operand] & PARAMETERS != 0
                            && let Some(partial) = self.partial(own, (operation, operands), at)
                        {
                            let term = self.binary(Chain, adjoint, partial);
                            adjoints[operand] = Some(
                                adjoints[operand].map_or(term, |sum| self.binary(Add, sum, term)),
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        found
    }
}
