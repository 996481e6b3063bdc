//! TensorFlow's types, shapes and constants, as firnc's.

use firnc_base::{ElementType, Literal, Result, Shape, bail, ensure, error};
use firnc_hlo::check_size;
use firnc_proto::tensor_shape_proto::Dim;
use firnc_proto::{DataType, TensorProto, TensorShapeProto};
use std::fmt;

/// The type that a TF1 variable's `_REF` type refers to; any other type is its own.
pub(crate) fn dereference(dtype: DataType) -> DataType {
    DataType::try_from(dtype as i32 % 100).unwrap_or(dtype)
}

/// Quantised types are the integers that they are stored as.
pub(crate) fn element_type(dtype: DataType) -> Result<ElementType> {
    use {DataType::*, ElementType::*};
    Ok(match dereference(dtype) {
        DtBool => Pred,
        DtInt8 | DtQint8 => S8,
        DtInt16 | DtQint16 => S16,
        DtInt32 | DtQint32 => S32,
        DtInt64 => S64,
        DtUint8 | DtQuint8 => U8,
        DtUint16 | DtQuint16 => U16,
        DtUint32 => U32,
        DtUint64 => U64,
        DtHalf => F16,
        DtBfloat16 => BF16,
        DtFloat => F32,
        DtDouble => F64,
        DtComplex64 => C64,
        DtComplex128 => C128,
        other => {
            let error = error!("tensors of type {} are not supported", other.as_str_name());
            return Err(error.help("feed or fetch a numeric tensor next to it instead"));
        }
    })
}

/// What is known of some dimensions: maybe their number, and then maybe each size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PartialDims(pub(crate) Option<Vec<Option<usize>>>);

impl PartialDims {
    pub(crate) fn from_sizes(sizes: impl IntoIterator<Item = i64>) -> Self {
        Self(Some(sizes.into_iter().map(|size| usize::try_from(size).ok()).collect()))
    }

    pub(crate) fn exactly(dims: &[usize]) -> Self {
        Self(Some(dims.iter().copied().map(Some).collect()))
    }

    pub(crate) fn known(&self) -> Option<Vec<usize>> {
        self.0.as_ref()?.iter().copied().collect()
    }

    pub(crate) fn admits(&self, dims: &[usize]) -> bool {
        let fits = |(size, &dim): (&Option<usize>, _)| size.is_none_or(|size| size == dim);
        let all_fit =
            |sizes: &Vec<_>| sizes.len() == dims.len() && sizes.iter().zip(dims).all(fits);
        self.0.as_ref().is_none_or(all_fit)
    }

    /// What `self` knows, and where it does not, what `other` does.
    pub(crate) fn or(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(own), Some(other)) if own.len() == other.len() => {
                Self(Some(own.iter().zip(other).map(|(own, other)| own.or(*other)).collect()))
            }
            (own, other) => Self(own.clone().or(other.clone())),
        }
    }
}

/// Prints as `[?,3]`, or `[...]` for an unknown rank.
impl fmt::Display for PartialDims {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(sizes) = &self.0 else { return f.write_str("[...]") };
        let size = |size: &Option<usize>| size.map_or("?".into(), |size| size.to_string());
        write!(f, "[{}]", sizes.iter().map(size).collect::<Vec<_>>().join(","))
    }
}

pub(crate) fn partial_dims(shape: &TensorShapeProto) -> PartialDims {
    match shape.unknown_rank {
        true => PartialDims(None),
        false => PartialDims::from_sizes(shape.dim.iter().map(|dim| dim.size)),
    }
}

pub(crate) fn known_dims(shape: &TensorShapeProto) -> Result<Vec<usize>> {
    let dims = partial_dims(shape);
    ensure!(dims.known().is_some(), "shape {dims} is not fully known");
    shape.dim.iter().map(|dim| to_size(dim.size)).collect()
}

pub(crate) fn shape_proto(dims: &[usize]) -> TensorShapeProto {
    let dim = dims.iter().map(|&size| Dim { size: size as i64, ..Dim::default() });
    TensorShapeProto { dim: dim.collect(), unknown_rank: false }
}

/// A constant's shape, and a vector of its leading elements. The last of them stands for all the
/// rest, so a large splat takes no memory.
pub(crate) fn decode_tensor(tensor: &TensorProto) -> Result<(Shape, Literal)> {
    use ElementType::*;
    let element = element_type(tensor.dtype())?;
    let dims = tensor.tensor_shape.as_ref().map_or(Ok(Vec::new()), known_dims)?;
    let shape = Shape::new(element, dims);
    check_size(&shape)?;
    let content = &tensor.tensor_content;
    if !content.is_empty() {
        let (found, needed) = (content.len(), shape.bytes());
        ensure!(found == needed, "the constant has {found} bytes, but {shape} takes {needed}");
        return Ok((shape.clone(), Literal::from_bytes(shape.with_dims([shape.count()]), content)));
    }

    let integers = |list: &[i32]| listed(&shape, list, |x| x.to_le_bytes(), element.bytes());
    let leading = match element {
        Pred => listed(&shape, &tensor.bool_val, |x| [u8::from(x)], 1),
        S8 | S16 | S32 | U8 | U16 => integers(&tensor.int_val),
        F16 | BF16 => integers(&tensor.half_val),
        U32 => listed(&shape, &tensor.uint32_val, u32::to_le_bytes, 4),
        S64 => listed(&shape, &tensor.int64_val, i64::to_le_bytes, 8),
        U64 => listed(&shape, &tensor.uint64_val, u64::to_le_bytes, 8),
        F32 => listed(&shape, &tensor.float_val, f32::to_le_bytes, 4),
        F64 => listed(&shape, &tensor.double_val, f64::to_le_bytes, 8),
        C64 => listed(&shape, &tensor.scomplex_val, f32::to_le_bytes, 4),
        C128 => listed(&shape, &tensor.dcomplex_val, f64::to_le_bytes, 8),
    }?;
    Ok((shape, leading))
}

/// A vector of the low `width` bytes of each number, or of one zero if there are none.
fn listed<T: Copy, const N: usize>(
    shape: &Shape,
    numbers: &[T],
    to_bytes: impl Fn(T) -> [u8; N],
    width: usize,
) -> Result<Literal> {
    let count = numbers.len() * width / shape.element.bytes();
    if count > shape.count().max(1) {
        bail!("the constant lists {count} elements, but {shape} has {}", shape.count());
    }
    Ok(Literal::build(shape.with_dims([count.max(1)]), |bytes: &mut [u8]| {
        for (out, &number) in bytes.chunks_exact_mut(width).zip(numbers) {
            out.copy_from_slice(&to_bytes(number)[..width]);
        }
    }))
}

/// Sizes are kept to 32 bits and a sign, so that sums and products of two cannot overflow.
pub(crate) fn to_size(number: i64) -> Result<usize> {
    match i32::try_from(number).map(usize::try_from) {
        Ok(Ok(size)) => Ok(size),
        _ => bail!("{number} is not between 0 and {}", i32::MAX),
    }
}
