//! The operations of a model, over blocks of points.

use serde::Deserialize;

use crate::math::elementary::{LARGEST_ANGLE, exp_m1, ln_1p, sine, whole_exp, whole_ln};
use crate::math::simd::ROUNDER;

/// Saved models hold these names, which are NumPy's. Truth is one or zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Its third operand, which compilation fills in, is ln |base|.
    Power,
    Less,
    LessEqual,
    Equal,
    Where,
    Negative,
    Absolute,
    Sign,
    Floor,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tanh,
    Arctan2,
    Erf,
    Erfc,
    /// A product in which zero wins over infinity and NaN. Derivatives are chained so, since a
    /// branch that is not taken, or a term that has vanished, must not spoil them.
    #[serde(skip)]
    Chain,
}

#[inline(always)]
fn power(base: f64, exponent: f64, log_size: f64) -> f64 {
    let size =
        if exponent == 0.0 || log_size == 0.0 { 1.0 } else { whole_exp(exponent * log_size) };
    let rounded = exponent + ROUNDER;
    let signed = if rounded.to_bits() & 1 == 1 { -size } else { size };
    if base < 0.0 { if rounded - ROUNDER == exponent { signed } else { f64::NAN } } else { size }
}

impl Operation {
    /// Nanoseconds for a point.
    pub fn cost(self) -> f64 {
        match self {
            Self::Arctan2 | Self::Erf | Self::Erfc => 15.0,
            Self::Power
            | Self::Exp
            | Self::Expm1
            | Self::Log
            | Self::Log1p
            | Self::Sin
            | Self::Cos
            | Self::Tanh => 1.0,
            _ => 0.1,
        }
    }

    /// Every slice has the length of `out`. Operands that it lacks are ignored.
    #[inline(always)]
    pub fn apply(self, out: &mut [f64], [first, second, third]: [&[f64]; 3]) {
        macro_rules! each {
            (|$a:ident $(, $b:ident $(, $c:ident)?)?| $value:expr) => {
                for (out, ((&$a, _b), _c)) in out.iter_mut().zip(first.iter().zip(second).zip(third)) {
                    $(let $b = *_b; $(let $c = *_c;)?)?
                    *out = $value;
                }
            };
        }
        match self {
            Self::Add => each!(|a, b| a + b),
            Self::Subtract => each!(|a, b| a - b),
            Self::Multiply => each!(|a, b| a * b),
            Self::Chain => each!(|a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
            Self::Divide => each!(|a, b| a / b),
            Self::Power => each!(|a, b, log| power(a, b, log)),
            Self::Less => each!(|a, b| f64::from(a < b)),
            Self::LessEqual => each!(|a, b| f64::from(a <= b)),
            Self::Equal => each!(|a, b| f64::from(a == b)),
            Self::Where => each!(|a, b, c| if a != 0.0 { b } else { c }),
            Self::Negative => each!(|a| -a),
            Self::Absolute => each!(|a| a.abs()),
            Self::Sign => each!(|a| if a == 0.0 { 0.0 } else { a.signum() }),
            Self::Floor => each!(|a| a.floor()),
            Self::Sqrt => each!(|a| a.sqrt()),
            Self::Exp => each!(|a| whole_exp(a)),
            Self::Expm1 => each!(|a| exp_m1(a)),
            Self::Log => each!(|a| whole_ln(a)),
            Self::Log1p => each!(|a| ln_1p(a)),
            Self::Sin | Self::Cos => {
                let quarters = u64::from(self == Self::Cos);
                each!(|a| sine(a, quarters));
                if first.iter().fold(false, |any, it| any | (it.abs() > LARGEST_ANGLE)) {
                    for (out, a) in
                        out.iter_mut().zip(first).filter(|it| it.1.abs() > LARGEST_ANGLE)
                    {
                        *out = if self == Self::Cos { a.cos() } else { a.sin() };
                    }
                }
            }
            Self::Tanh => each!(|a| {
                let fall = exp_m1(-2.0 * a.abs());
                (fall / (fall + 2.0)).copysign(a)
            }),
            Self::Arctan2 => each!(|a, b| a.atan2(b)),
            Self::Erf => each!(|a| libm::erf(a)),
            Self::Erfc => each!(|a| libm::erfc(a)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::simd::vectorized;

    #[test]
    fn operations_equal_the_standard_library_even_at_the_extremes() {
        let sizes = [
            0.0,
            5e-324,
            1e-200,
            1e-9,
            0.3,
            0.35,
            0.5,
            1.0,
            2.0,
            3.0,
            22.0,
            355.0,
            1e3,
            9e5,
            1.7e9,
            1e300,
            f64::INFINITY,
            f64::NAN,
        ];
        let values: Vec<f64> = sizes.iter().flat_map(|&it| [it, -it]).collect();
        type Plain = fn(f64) -> f64;
        let functions: [(Operation, Plain); 7] = [
            (Operation::Exp, f64::exp),
            (Operation::Expm1, f64::exp_m1),
            (Operation::Log, f64::ln),
            (Operation::Log1p, f64::ln_1p),
            (Operation::Sin, f64::sin),
            (Operation::Cos, f64::cos),
            (Operation::Tanh, f64::tanh),
        ];
        let agree = |a: f64, b: f64, share: f64| {
            a == b || (a.is_nan() && b.is_nan()) || (a / b - 1.0).abs() < share
        };
        let mut out = vec![0.0; values.len()];
        for (operation, plain) in functions {
            vectorized!(_ => operation.apply(&mut out, [&values; 3]));
            for (&x, &found) in values.iter().zip(&out) {
                assert!(agree(found, plain(x), 2e-15), "{operation:?} of {x} is {found}");
            }
        }
        for base in [-2.0, -1.0, 0.0, 1e-3, 1.0, 7.0] {
            for exponent in [-3.0, -0.5, 0.0, 1.0, 2.0, 2.5, 101.0] {
                let found = power(base, exponent, whole_ln(f64::abs(base)));
                assert!(agree(found, base.powf(exponent), 2e-13), "{base}^{exponent} is {found}");
            }
        }
    }
}
