//! The zero of a function of one variable, at any scale.

use crate::error::Result;

/// Where an increasing `slope` crosses zero, or `None` if it does not within the range of f64.
///
/// The search widens from zero, so a function such as `exp(x) - c` is bracketed before it
/// overflows. It then narrows by the Illinois rule, with a bisection every third step.
pub fn zero_of(mut slope: impl FnMut(f64) -> Result<f64>) -> Result<Option<f64>> {
    let mut near = (0.0, slope(0.0)?);
    if near.1 == 0.0 {
        return Ok(Some(0.0));
    }
    let mut step = -near.1.signum();
    let mut far = loop {
        let value = slope(step)?;
        if value == 0.0 {
            return Ok(Some(step));
        } else if value.signum() != near.1.signum() {
            break (step, value);
        }
        near = (step, value);
        step *= if step.abs() < 1024.0 { 2.0 } else { 1024.0 };
        if step.abs() > 1e150 {
            return Ok(None);
        }
    };
    for iteration in 1..=100 {
        let secant = near.0 + (far.0 - near.0) * (near.1 / (near.1 - far.1));
        let bisect = iteration % 3 == 0 || !secant.is_finite();
        let x = if bisect { near.0.midpoint(far.0) } else { secant };
        if (x - far.0).abs() <= 1e-13 * x.abs() {
            return Ok(Some(x));
        }
        let value = slope(x)?;
        if value.signum() == far.1.signum() {
            near.1 /= 2.0;
        } else {
            near = far;
        }
        far = (x, value);
    }
    Ok(Some(far.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_zeros_of_lines_exponentials_and_steps() {
        for at in [-1.7e9, -3.0, 1e-9, 0.3, 1e40] {
            let found = zero_of(|x| Ok(x - at)).unwrap().unwrap();
            assert!((found / at - 1.0).abs() < 1e-12, "{at}: {found}");
        }
        let found = zero_of(|x| Ok(x.exp() - 1e12)).unwrap().unwrap();
        assert!((found - 1e12f64.ln()).abs() < 1e-9, "{found}");
        let found = zero_of(|x| Ok((x - 77.7).signum())).unwrap().unwrap();
        assert!((found - 77.7).abs() < 1e-9, "{found}");
        assert_eq!(zero_of(|_| Ok(1.0)).unwrap(), None);
    }
}
