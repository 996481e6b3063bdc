//! Whether two arrays are the same but for rounding.

use firnc_base::{ElementType, Literal, Number};

/// Floats agree if `|got - want| <= absolute + relative * max |want|`, and their NaNs and
/// infinities are the same. Anything else must be equal.
#[derive(clap::Args, Clone, Copy, Default)]
pub(crate) struct Tolerance {
    /// The error allowed, as a share of an array's largest element [default: 1e-4, more for f16
    /// and bf16]
    #[arg(long, value_name = "X")]
    rtol: Option<f64>,
    /// The error allowed on top of that [default: 1e-6]
    #[arg(long, value_name = "X")]
    atol: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Difference {
    /// The largest error, as a share of the largest element.
    pub relative: f64,
    /// If some elements are out of bounds: how many, and the worst.
    pub fault: Option<String>,
}

impl Difference {
    /// Keeps the larger error, and the earlier fault.
    pub(crate) fn include(&mut self, later: Self) {
        self.relative = self.relative.max(later.relative);
        self.fault = self.fault.take().or(later.fault);
    }
}

impl Tolerance {
    /// `want` has the dimensions of `got`, and its type or a wider one.
    pub(crate) fn compare(self, got: &Literal, want: &Literal) -> Difference {
        let scale = want.numbers().map(|x| x.to_complex().norm()).filter(|x| x.is_finite());
        let scale = scale.fold(0.0, f64::max);
        let element = got.shape().element;
        let allowed = self.allowed(element, scale);

        let (mut wrong, mut worst) = (0, (0.0, None));
        for (position, (got, want)) in got.numbers().zip(want.numbers()).enumerate() {
            let error = distance(got, want, element);
            wrong += usize::from(error > allowed);
            if error > worst.0 {
                worst = (error, Some((position, got, want)));
            }
        }
        let fault = worst.1.filter(|_| wrong > 0).map(|(position, x, y)| {
            let (count, index) = (got.shape().count(), index_of(position, &got.shape().dims));
            let (x, y) = (show(x, element), show(y, element));
            format!("{wrong} of {count} elements differ; at {index:?} it is {x}, not {y}")
        });
        Difference { relative: if scale > 0.0 { worst.0 / scale } else { worst.0 }, fault }
    }

    /// The worst of several comparisons.
    pub(crate) fn compare_all(self, got: &[Literal], want: &[Literal]) -> Difference {
        let mut worst = Difference::default();
        for (index, (got, want)) in got.iter().zip(want).enumerate() {
            let Difference { relative, fault } = self.compare(got, want);
            let fault = fault.map(|fault| format!("result{index}: {fault}"));
            worst.include(Difference { relative, fault });
        }
        worst
    }

    fn allowed(self, element: ElementType, scale: f64) -> f64 {
        let relative = match element.real() {
            ElementType::BF16 => 3e-2,
            ElementType::F16 => 4e-3,
            ElementType::F32 | ElementType::F64 => 1e-4,
            _ => return 0.0,
        };
        self.atol.unwrap_or(1e-6) + self.rtol.unwrap_or(relative) * scale
    }
}

fn distance(got: Number, want: Number, element: ElementType) -> f64 {
    let apart = |got: f64, want: f64, rounded: f64| match (got - want).abs() {
        // A wider reference can be finite where the right answer in `element` is not.
        _ if got == rounded && got.is_infinite() || got.is_nan() && want.is_nan() => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error,
    };
    match (got, want) {
        (Number::Signed(got), Number::Signed(want)) => got.abs_diff(want) as f64,
        (Number::Unsigned(got), Number::Unsigned(want)) => got.abs_diff(want) as f64,
        _ => {
            let [got, want, rounded] = [got, want, want.convert(element)].map(Number::to_complex);
            apart(got.re, want.re, rounded.re).hypot(apart(got.im, want.im, rounded.im))
        }
    }
}

fn index_of(position: usize, dims: &[usize]) -> Vec<usize> {
    let strides = firnc_base::row_major_strides(dims);
    dims.iter().zip(strides).map(|(dim, stride)| position / stride % dim).collect()
}

/// A number, with no more digits than `element` has.
pub(crate) fn show(number: Number, element: ElementType) -> String {
    let float = |x: f64| match element.real() {
        ElementType::F64 => format!("{x:?}"),
        _ => format!("{:?}", x as f32),
    };
    match number {
        Number::Signed(x) => x.to_string(),
        Number::Unsigned(x) if element == ElementType::Pred => (x != 0).to_string(),
        Number::Unsigned(x) => x.to_string(),
        Number::Float(x) => float(x),
        Number::Complex(z) => format!("({}, {})", float(z.re), float(z.im)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault<T: firnc_base::Element>(got: &[T], want: &[T]) -> Option<String> {
        let [got, want] = [got, want].map(|elements| Literal::new([elements.len()], elements));
        Tolerance::default().compare(&got, &want).fault
    }

    #[test]
    fn floats_are_judged_against_the_largest() {
        assert_eq!(fault(&[100.0f32, 0.009], &[100.0, 0.0]), None);
        let message = "1 of 2 elements differ; at [1] it is 0.011, not 0.0";
        assert_eq!(fault(&[100.0f32, 0.011], &[100.0, 0.0]).unwrap(), message);
    }

    #[test]
    fn special_values_must_match() {
        let (nan, infinity) = (f32::NAN, f32::INFINITY);
        assert_eq!(fault(&[nan, infinity], &[nan, infinity]), None);
        for (got, want) in [(nan, 1.0), (1.0, nan), (infinity, -infinity), (f32::MAX, infinity)] {
            assert!(fault(&[got], &[want]).is_some(), "{got} passed for {want}");
        }
    }

    #[test]
    fn integers_must_be_equal() {
        assert!(fault(&[i64::MAX], &[i64::MAX - 1]).is_some());
    }
}
