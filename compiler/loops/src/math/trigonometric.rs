//! Sine, cosine, tangent and `atan2`. Angles of any size are reduced accurately: the usual ones by
//! subtracting pieces of pi, and huge ones a lane at a time with the bits of `2 / pi`.

use super::coefficients::TWO_OVER_PI;
use super::exponential::inverse_factorial;
use super::expr::Expr;
use crate::{Access, Address, Affine, Constant, Op, Type};
use firnc_base::ElementType::{S64, U64};
use firnc_base::Literal;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

/// `pi / 2 * 2^127`.
const QUARTER_TURN: u128 = 0xc90f_daa2_2168_c234_c4c6_628b_80dc_1cd1;
/// Zeros before the point of `2 / pi`, for angles whose last bit is worth less than one.
const LEADING_WORDS: usize = 2;
const WORD: i64 = 0xffff_ffff;

/// `quadrant * pi / 2 + rest`, with `|rest| <= pi / 4`. Only the quadrant's last two bits count.
#[derive(Clone, Copy)]
struct Angle<'a, 'm> {
    quadrant: Expr<'a, 'm>,
    rest: Expr<'a, 'm>,
}

impl<'a, 'm> Angle<'a, 'm> {
    fn is_odd(self) -> Expr<'a, 'm> {
        (self.quadrant << (i64::from(self.rest.element().bits()) - 1)).lt(0)
    }

    fn sin(self) -> Expr<'a, 'm> {
        let [sin, cos] = self.rest.near_zero();
        let to_sign = i64::from(sin.element().bits()) - 2;
        sin.but_if(self.is_odd(), cos).flip_sign((self.quadrant & 2) << to_sign)
    }
}

impl<'a, 'm> Expr<'a, 'm> {
    pub(crate) fn sin(self) -> Self {
        let any = || self.abs().angle().sin().flip_sign(self.sign_bit());
        self.unless_small(|| self.near_zero()[0], any)
    }

    pub(crate) fn cos(self) -> Self {
        let any = || {
            let angle = self.abs().angle();
            Angle { quadrant: angle.quadrant + 1, ..angle }.sin()
        };
        self.unless_small(|| self.near_zero()[1], any)
    }

    /// Code on scalars waits for each result, so it gains from a branch round the reduction. Both
    /// ways give the same bits, except at zero, whose sign the series would lose.
    fn unless_small(self, small: impl FnOnce() -> Self, any: impl FnOnce() -> Self) -> Self {
        if self.ty().lanes > 1 {
            return any();
        }
        let (builder, is_small) = (&self.math.builder, self.abs().lt(0.785) & self.ne(0.0));
        builder.borrow_mut().begin_if(is_small.value);
        let small = small();
        builder.borrow_mut().otherwise(&[small.value]);
        let any = any();
        self.emit(|b| b.end(&[any.value])[0])
    }

    /// The sine and the cosine of an angle of at most `pi / 4`, by their series.
    fn near_zero(self) -> [Self; 2] {
        let (minus_square, terms) = (-(self * self), self.by_width(4, 8));
        let series = |first: u32| {
            let coefficients = (0..terms).map(|k| inverse_factorial(first + 2 * k));
            minus_square.polynomial(&coefficients.collect::<Vec<_>>())
        };
        [(self * minus_square).mul_add(series(3), self), minus_square.mul_add(series(2), 1.0)]
    }

    pub(crate) fn tan(self) -> Self {
        let angle = self.abs().angle();
        let ([sin, cos], is_odd) = (angle.rest.near_zero(), angle.is_odd());
        (sin.but_if(is_odd, -cos) / cos.but_if(is_odd, sin)).flip_sign(self.sign_bit())
    }

    /// Of a number that is not negative, after Cody and Waite: below the limit, the quadrant times
    /// each short piece of `pi / 2` is exact.
    fn angle(self) -> Angle<'a, 'm> {
        let (limit, piece_bits) = self.by_width((4096.0, 12), (1048576.0, 25));
        let rounded = self.mul_add(FRAC_2_PI, self.rounder());
        let n = rounded - self.rounder();
        // A fused product is exact in any case, so its pieces can be twice as long.
        let (count, piece_bits) =
            if self.math.target.fused_multiply_add { (2, 2 * piece_bits) } else { (3, piece_bits) };
        let from_bit = |first: u32| QUARTER_TURN & (u128::MAX >> first);
        let short = (0..count).map(|k| from_bit(k * piece_bits) - from_bit((k + 1) * piece_bits));
        let pieces =
            short.chain([from_bit(count * piece_bits)]).map(|bits| bits as f64 * 2f64.powi(-127));
        let rest = pieces.fold(self, |rest, piece| n.mul_add(-piece, rest));
        let usual = [rounded.bits(), rest];

        let builder = &self.math.builder;
        let any_huge = self.gt(limit).any();
        builder.borrow_mut().begin_if(any_huge.value);
        let is_huge = self.gt(limit) & self.lt(f64::INFINITY);
        let huge = self.like(limit).but_if(is_huge, self).each_lane(Self::huge_angle);
        let mixed = [usual[0].but_if(is_huge, huge.quadrant), usual[1].but_if(is_huge, huge.rest)];
        builder.borrow_mut().otherwise(&mixed.map(|x| x.value));
        let results = builder.borrow_mut().end(&usual.map(|x| x.value));
        Angle { quadrant: self.sibling(results[0]), rest: self.sibling(results[1]) }
    }

    /// A loop that takes lanes from the front of a vector and puts their results on at the back.
    fn each_lane(self, reduce: fn(Self) -> Angle<'a, 'm>) -> Angle<'a, 'm> {
        let (builder, lanes) = (&self.math.builder, self.ty().lanes);
        let start = [self.bits().value, self.value];
        let (_, carried) = builder.borrow_mut().begin_for(0, lanes as i64, 1, &start);
        let angle = reduce(self.emit(|b| b.lane(carried[1], 0)));
        let mut b = builder.borrow_mut();
        let next = [(carried[0], angle.quadrant), (carried[1], angle.rest)].map(|(queue, last)| {
            let last = b.splat(last.value, lanes);
            b.shuffle(&[queue, last], 1..=lanes)
        });
        let results = b.end(&next);
        Angle { quadrant: self.sibling(results[0]), rest: self.sibling(results[1]) }
    }

    /// Of a scalar, after Payne and Hanek: multiplies its digits, as an integer, by only those
    /// bits of `2 / pi` that make neither whole turns nor too little to see.
    fn huge_angle(self) -> Angle<'a, 'm> {
        let (bits, shift) = (self.bits().convert(U64), self.fraction_bits());
        let digits = (bits & ((1 << shift) - 1)) | (1 << shift);
        let first_bit = (bits >> shift) + (32 * LEADING_WORDS as i64 - 2 - self.bias() - shift);
        let window = first_bit.two_over_pi(self.by_width(3, 6));
        let digit_words = [digits & WORD, digits >> 32];
        let product = multiply(&digit_words[..self.by_width(1, 2)], &window);

        // The top two bits count quadrants. Read as signed, the others are the way to the nearest.
        let mut words = product.into_iter().rev();
        let top =
            words.by_ref().take(2).reduce(|high, low| (high << 32) | low).expect("it has words");
        let quadrant = ((top + (1 << 61)) >> 62).convert(self.element().signed());
        let (mut rest, mut unit) =
            ((top << 2).bitcast(S64).convert(self.element()), 2f64.powi(-64));
        for word in words.take(self.by_width(0, 2)) {
            rest = rest.mul_add(2f64.powi(32), (word << 2).bitcast(S64).convert(self.element()));
            unit *= 2f64.powi(-32);
        }
        Angle { quadrant, rest: rest * (FRAC_PI_2 * unit) }
    }

    /// `count` words of `2 / pi` from this bit on, the least first.
    fn two_over_pi(self, count: i64) -> Vec<Self> {
        let words = [&[0; LEADING_WORDS][..], &TWO_OVER_PI].concat();
        let data = Literal::new([words.len()], &words);
        let ty = Type::Buffer(data.shape().clone(), Access::In);
        let mut constants = self.math.constants.borrow_mut();
        let index =
            constants.iter().rposition(|constant| constant.data == data).unwrap_or_else(|| {
                constants.push(Constant { name: "two_over_pi".into(), data });
                constants.len() - 1
            });
        let table = self.emit(|b| b.pure(Op::Constant(index), ty)).value;
        let terms = vec![((self >> 5).value, 1)];
        let load = |constant| {
            let from = Address::new(table, Affine { terms: terms.clone(), constant });
            self.emit(|b| b.load(from, 1, None)).convert(U64)
        };
        let words: Vec<_> = (0..=count).map(load).collect();
        words
            .windows(2)
            .rev()
            .map(|pair| (((pair[0] << 32) | pair[1]) << (self & 31)) >> 32)
            .collect()
    }

    /// Folds the plane into the first sixteenth of a turn, where the series is short.
    pub(crate) fn atan2(self, x: Self) -> Self {
        let (rise, run) = (self.abs(), x.abs());
        let slope = (rise.min(run) / rise.max(run))
            .but_if(rise.eq(run), 1.0)
            .but_if(rise.eq(0.0) & run.eq(0.0), 0.0);
        let is_steep = slope.gt(SQRT_2 - 1.0);
        let t = slope.but_if(is_steep, (slope - 1.0) / (slope + 1.0));
        let series: Vec<_> =
            (1..self.by_width(10, 21)).map(|k| f64::from(2 * k + 1).recip()).collect();
        let minus_square = -(t * t);
        let angle = (t * minus_square).mul_add(minus_square.polynomial(&series), t);
        let angle = angle.but_if(is_steep, angle + FRAC_PI_4);
        let angle = angle.but_if(rise.gt(run), -angle + FRAC_PI_2);
        angle.but_if(x.bits().lt(0), -angle + PI).flip_sign(self.sign_bit())
    }
}

/// Long multiplication of 32-bit words held in `u64`s, the least first. It keeps as many as `y` has.
fn multiply<'a, 'm>(x: &[Expr<'a, 'm>], y: &[Expr<'a, 'm>]) -> Vec<Expr<'a, 'm>> {
    let zero = x[0].like(0);
    let mut product = vec![zero; y.len()];
    for (shift, &digit) in x.iter().enumerate() {
        let mut carry = zero;
        for (word, &factor) in product[shift..].iter_mut().zip(y) {
            let sum = digit * factor + *word + carry;
            (*word, carry) = (sum & WORD, sum >> 32);
        }
    }
    product
}
