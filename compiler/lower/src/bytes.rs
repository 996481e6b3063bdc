//! Products of 8-bit integers, four at a time.
//!
//! Each factor is copied into words that hold four steps of the last reduced axis. The CPU multiplies
//! unsigned bytes by signed ones, so the second factor may have to be shifted by some `c` into the
//! other kind. Then `sum(x * y) = sum(x * (y - c)) + c * sum(x)`, exactly.

use crate::index::{Index, Var, div_ceil};
use crate::memory::{Access, BufferId, Buffers, View};
use crate::nest::{Nest, NestBuilder, Term, TermId, volume};
use crate::program::Program;
use firnc_base::ElementType::{S8, S32, U8};
use firnc_base::{BinaryOp, Literal, Shape, Target};
use firnc_hlo::Op;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

const STEPS: i64 = 4;

/// A factor whose values span no more than a byte does.
struct Factor {
    /// The load, and the term that is multiplied: the same, or its conversion.
    terms: [TermId; 2],
    access: Access,
    values: RangeInclusive<i64>,
    /// Its buffer, seen as an array whose middle dimension is the last reduced axis.
    dims: [usize; 3],
}

/// What has been found out about constants, which many products may share.
#[derive(Default)]
struct Constants {
    /// The least and the greatest element.
    ranges: FxHashMap<BufferId, [i32; 2]>,
    /// By the factor's buffer, its dimensions and its shift.
    words: FxHashMap<(BufferId, [usize; 3], i64), BufferId>,
}

pub(crate) fn multiply_by_words(program: &mut Program, target: &Target) {
    let mut known = Constants::default();
    if target.pair_products {
        program.prepare_nests(|_, nest, buffers| match factors(nest, buffers, &mut known) {
            Some(factors) => rewrite(nest, &factors, buffers, &mut known),
            None => Vec::new(),
        });
    }
}

/// The factors of a sum of products of bytes. The first needs no shift.
fn factors(nest: &Nest, buffers: &Buffers, known: &mut Constants) -> Option<[Factor; 2]> {
    let (operands, &axis) = (nest.factors()?, nest.reduced_axes().last()?);
    (nest.element(operands[0]) == S32).then_some(())?;
    let mut factor = |position: usize| Factor::new(nest, operands[position], axis, buffers, known);
    let mut factors = [factor(0)?, factor(1)?];
    factors.sort_by_key(|factor| buffers.constant(factor.access.buffer).is_some());
    let [x, y] = &factors;
    (x.terms[0] != y.terms[0] && x.shift(x.is_signed()) == 0).then_some(factors)
}

/// Returns the nests that must run first.
fn rewrite(
    nest: &mut Nest,
    factors: &[Factor; 2],
    buffers: &mut Buffers,
    known: &mut Constants,
) -> Vec<Nest> {
    let ([x, y], product) = (factors, nest.summand());
    let axis = nest.reduced_axes()[nest.reduced_axes().len() - 1];
    let (shift, word) = (y.shift(!x.is_signed()), nest.new_axis(div_ceil(axis.extent, STEPS)));
    let mut nests = Vec::new();
    let words = [(x, 0), (y, shift)].map(|(factor, shift)| {
        let [outer, _, inner] = factor.coordinates();
        let words = match buffers.constant(factor.access.buffer).cloned() {
            Some(data) => {
                let pack = || buffers.add_constant(factor.pack_constant(&data, shift));
                let key = (factor.access.buffer, factor.dims, shift);
                View::dense(*known.words.entry(key).or_insert_with(pack), &factor.words().dims)
            }
            None => factor.pack(shift, buffers, &mut nests),
        };
        words.at(&[outer, word.into(), inner])
    });
    nest.replace_axis(axis, &0.into(), &[word]);
    let multiply = |builder: &mut NestBuilder, [first, second]: [Term; 2]| {
        let mut operands = [first, second].map(|term| builder.term(term, S32));
        operands.rotate_left(usize::from(x.is_signed()));
        builder.term(Term::ByteProducts(operands), S32)
    };
    let sums = (shift != 0).then(|| {
        let ones = |builder: &mut _, x| multiply(builder, [x, Term::Constant(0x0101_0101)]);
        let (summing, sums) = sum(nest, &words[0], ones, buffers);
        nests.push(summing);
        sums
    });

    nest.rewrite(|builder, id, term, element| match (term, &sums) {
        _ if let Some(position) = factors.iter().position(|it| it.terms.contains(&id)) => {
            builder.load(words[position].clone(), S32)
        }
        _ if Some(id) == product => multiply(builder, words.clone().map(Term::Load)),
        (term @ Term::Reduced(_), Some(sums)) => {
            let (total, sum) = (builder.term(term, S32), builder.load(sums.clone(), S32));
            let shift = builder.number(S32, shift);
            let lost = builder.binary(BinaryOp::Multiply, sum, shift);
            builder.binary(BinaryOp::Add, total, lost)
        }
        (term, _) => builder.term(term, element),
    });
    nests
}

/// A nest that adds up a function of one load over another nest's reduction, and where that other
/// nest finds the sums.
fn sum(
    nest: &Nest,
    load: &Access,
    function: impl Fn(&mut NestBuilder, Term) -> TermId,
    buffers: &mut Buffers,
) -> (Nest, Access) {
    let kept: Vec<_> = nest.axes.iter().copied().filter(|&it| load.offset.mentions(it)).collect();
    let (mut builder, sums) = (NestBuilder::beside(nest, &kept), buffers.add_over(S32, &kept));
    let element = function(&mut builder, Term::Load(load.clone()));
    let total = builder.fold(BinaryOp::Add, nest.reduced_axes().to_vec(), element);
    builder.store(sums.clone(), total);
    (builder.finish(), sums)
}

impl Factor {
    fn new(
        nest: &Nest,
        term: TermId,
        axis: Var,
        buffers: &Buffers,
        known: &mut Constants,
    ) -> Option<Self> {
        let load = match nest.term(term) {
            Term::Apply(Op::Convert(_), operands) => operands[0],
            _ => term,
        };
        let Term::Load(access) = nest.term(load) else { return None };
        let count = buffers[access.buffer].shape.count() as i64;
        let (stride, constant) = (access.offset.stride(axis)?, buffers.constant(access.buffer));
        // Copying a whole array would not pay for a product that reads little of it.
        let pays = constant.is_some() || 2 * count <= nest.points() * volume(nest.reduced_axes());
        let fits = stride > 0 && count > 0 && count % (stride * axis.extent) == 0;
        (fits && pays && !access.offset.is_steered()).then_some(())?;

        let values = match (nest.element(load), constant) {
            (S8, _) => -128..=127,
            (U8, _) => 0..=255,
            (S32, Some(data)) => {
                let widen = |[least, most]: [i32; 2], &x: &i32| [least.min(x), most.max(x)];
                let find = || data.elements().iter().fold([i32::MAX, i32::MIN], widen);
                let [least, most] =
                    known.ranges.entry(access.buffer).or_insert_with(find).map(i64::from);
                least..=most
            }
            _ => return None,
        };
        let dims = [count / (stride * axis.extent), axis.extent, stride].map(|dim| dim as usize);
        let factor = Self { terms: [load, term], access: access.clone(), values, dims };
        let is_narrow = factor.values.end() - factor.values.start() < 256;
        (is_narrow && factor.coordinates()[1] == axis.into()).then_some(factor)
    }

    fn coordinates(&self) -> [Index; 3] {
        self.access.offset.coordinates(&self.dims).try_into().expect("there are three dimensions")
    }

    fn is_signed(&self) -> bool {
        *self.values.start() < 0
    }

    /// What must be taken from each value for it to be a byte of one kind.
    fn shift(&self, is_signed: bool) -> i64 {
        let least = if is_signed { -128 } else { 0 };
        0.clamp(self.values.end() - (least + 255), self.values.start() - least)
    }

    /// The shape of its words. Bytes past the last step are zero.
    fn words(&self) -> Shape {
        Shape::new(S32, [self.dims[0], self.dims[1].div_ceil(STEPS as usize), self.dims[2]])
    }

    /// Adds the nests that make words of its values less `shift`.
    fn pack(&self, shift: i64, buffers: &mut Buffers, nests: &mut Vec<Nest>) -> View {
        let [outer, steps, inner] = self.dims;
        let (whole, rest) = (steps / STEPS as usize, steps % STEPS as usize);
        let words = buffers.add_temporary(self.words());
        let parts = [(0, whole, STEPS), (whole as i64, rest.min(1), rest as i64)];
        for (first, count, bytes) in parts.into_iter().filter(|part| part.1 > 0) {
            let mut builder = NestBuilder::default();
            let mut at = builder.axes(&[outer, count, inner]);
            at[1] = at[1].clone() + first;
            let word = self.word(&mut builder, &at, bytes, shift, buffers);
            builder.store(words.at(&at), word);
            nests.push(builder.finish());
        }
        words
    }

    fn pack_constant(&self, data: &Literal, shift: i64) -> Literal {
        let ([_, steps, inner], words, data) = (self.dims, self.words().dims[1], data.convert(S32));
        Literal::build(self.words(), |packed: &mut [[u8; STEPS as usize]]| {
            for (row, values) in data.elements::<i32>().chunks_exact(inner).enumerate() {
                let (outer, step) = (row / steps, row % steps);
                let start = (outer * words + step / STEPS as usize) * inner;
                for (word, &value) in packed[start..].iter_mut().zip(values) {
                    word[step % STEPS as usize] = (i64::from(value) - shift) as u8;
                }
            }
        })
    }

    /// The word at `at`, of which only the first `bytes` are in range.
    fn word(
        &self,
        builder: &mut NestBuilder,
        at: &[Index],
        bytes: i64,
        shift: i64,
        buffers: &Buffers,
    ) -> TermId {
        let source = View::dense(self.access.buffer, &self.dims);
        // An array that is not constant is shifted by 128 or not at all, so its top bits flip.
        let flips = (0..bytes).map(|byte| (shift & 0xff) << (8 * byte)).sum::<i64>();
        let mut word = builder.number(S32, flips as i32 as i64);
        for byte in 0..bytes {
            let step = [at[0].clone(), at[1].clone() * STEPS + byte, at[2].clone()];
            let value = builder.load(source.at(&step), buffers[source.buffer].shape.element);
            let value = builder.apply(Op::BitcastConvert(U8), &[value], U8);
            let value = builder.apply(Op::Convert(S32), &[value], S32);
            let place = builder.number(S32, 8 * byte);
            let value = builder.binary(BinaryOp::ShiftLeft, value, place);
            word = builder.binary(BinaryOp::Xor, word, value);
        }
        word
    }
}
