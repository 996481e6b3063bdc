//! Arrays whose size depends on the data. Each is padded to a bound that is known at compile time,
//! and carries its real sizes as scalars. The padding may hold anything.

use crate::limits::{are_same, known_int, limits};
use firnc_base::ElementType::S32;
use firnc_base::{Result, Shape, bail, ensure, error};
use firnc_hlo::{Operand, Tensor, other_dims};

/// The most bounded arrays that one is divided into. Each may take as much room as the whole.
pub(crate) const MAX_PARTS: usize = 1 << 14;

/// A limit above this comes from the range of an integer type rather than from any array.
const MAX_BOUND: i64 = 1 << 26;

/// The size of a dimension: an `s32` scalar from zero to the bound, or nothing if it is the bound.
pub(crate) type Size<'a> = Option<Tensor<'a>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bounded<'a> {
    pub(crate) padded: Tensor<'a>,
    /// One for each dimension.
    pub(crate) sizes: Vec<Size<'a>>,
}

impl<'a> From<Tensor<'a>> for Bounded<'a> {
    fn from(padded: Tensor<'a>) -> Self {
        Self { padded, sizes: vec![None; padded.rank()] }
    }
}

impl<'a> Bounded<'a> {
    pub(crate) fn new(padded: Tensor<'a>, sizes: Vec<Size<'a>>) -> Result<Self> {
        let (shape, rank) = (padded.checked()?.shape(), sizes.len());
        ensure!(shape.rank() == rank, "expected an array of rank {rank}, not {shape}");
        Ok(Self { padded, sizes })
    }

    pub(crate) fn rank(&self) -> usize {
        self.sizes.len()
    }

    /// The dimensions whose size is known only at run time.
    pub(crate) fn open_dims(&self) -> Vec<usize> {
        (0..self.rank()).filter(|&dim| self.sizes[dim].is_some()).collect()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.sizes.iter().any(Option::is_some)
    }

    pub(crate) fn open_size(&self, dim: usize) -> Size<'a> {
        self.sizes.get(dim).copied().flatten()
    }

    pub(crate) fn size(&self, dim: usize) -> Tensor<'a> {
        let bound = || self.padded.tracer().scalar(S32, self.padded.dim(dim));
        self.open_size(dim).unwrap_or_else(bound)
    }

    /// The size, clamped. That changes nothing, but shows [`crate::limits`] the bound.
    pub(crate) fn visible_size(&self, dim: usize) -> Tensor<'a> {
        self.size(dim).clamp(0, self.padded.dim(dim))
    }

    /// The product of the sizes of `dims`.
    pub(crate) fn count(&self, dims: impl IntoIterator<Item = usize>) -> Tensor<'a> {
        let product = dims.into_iter().map(|dim| self.size(dim)).reduce(|all, size| all * size);
        product.unwrap_or_else(|| self.padded.tracer().scalar(S32, 1))
    }

    pub(crate) fn with_size(mut self, dim: usize, size: Size<'a>) -> Self {
        self.sizes.get_mut(dim).into_iter().for_each(|slot| *slot = size);
        self
    }

    /// Cuts or pads a dimension, which keeps its size.
    pub(crate) fn with_bound(mut self, dim: usize, bound: usize) -> Self {
        self.padded = self.padded.pad_in(dim, 0, 0, bound as i64 - self.padded.dim(dim) as i64);
        self
    }

    /// Sizes that turn out to be constant are applied.
    pub(crate) fn settled(mut self) -> Self {
        for dim in self.open_dims() {
            if let Some(size) = known_int(self.size(dim)) {
                self = self.with_bound(dim, size.max(0) as usize).with_size(dim, None);
            }
        }
        self
    }

    /// An array that is known to have the real sizes of `form`, with its bounds too.
    pub(crate) fn fitted(mut self, form: &Self) -> Result<Self> {
        let (shape, rank) = (self.padded.shape(), form.rank());
        ensure!(self.rank() == rank, "expected an array of rank {rank}, not {shape}");
        for dim in 0..rank {
            if self.sizes[dim].or(form.sizes[dim]).is_some() {
                self = self.with_bound(dim, form.padded.dim(dim)).with_size(dim, form.sizes[dim]);
            }
        }
        Ok(self)
    }

    /// Changes the elements, but not the dimensions.
    pub(crate) fn map(mut self, map: impl FnOnce(Tensor<'a>) -> Tensor<'a>) -> Self {
        self.padded = map(self.padded);
        self
    }

    /// The array with `fill` in the padding along `dims`.
    pub(crate) fn filled_along(&self, dims: &[usize], fill: impl Operand<'a>) -> Tensor<'a> {
        let shape = Shape::new(S32, self.padded.dims());
        let open = dims.iter().filter_map(|&dim| Some((dim, self.open_size(dim)?)));
        let is_real = open.map(|(dim, size)| self.padded.tracer().iota(&shape, dim).less(size));
        is_real
            .reduce(|all, each| all & each)
            .map_or(self.padded, |real| real.select(self.padded, fill))
    }

    pub(crate) fn filled(&self, fill: impl Operand<'a>) -> Tensor<'a> {
        self.filled_along(&self.open_dims(), fill)
    }

    /// The array with copies of real elements in its padding, unless it has none.
    pub(crate) fn filled_with_first(&self) -> Tensor<'a> {
        let fill = |x: Self, dim: usize| {
            let first = x.padded.pad_in(dim, 0, 0, 1).slice_in(dim, 0..1);
            let filled = x.filled_along(&[dim], first);
            x.map(|_| filled)
        };
        self.open_dims().into_iter().fold(self.clone(), fill).padded
    }

    /// The sum along `dims` of the real elements of `values`, which has this array's dimensions.
    pub(crate) fn sum_of(&self, values: Tensor<'a>, dims: &[usize]) -> Tensor<'a> {
        self.clone().map(|_| values).filled_along(dims, 0).sum(dims)
    }

    pub(crate) fn map_leaves(&self, mut map: impl FnMut(Tensor<'a>) -> Tensor<'a>) -> Self {
        let padded = map(self.padded);
        Self { padded, sizes: self.sizes.iter().map(|size| size.map(&mut map)).collect() }
    }

    /// As [`Item::conform`](crate::item::Item::conform).
    pub(crate) fn conform(mut self, other: &Self) -> Result<Self> {
        let (own, others) = (self.padded.shape(), other.padded.shape());
        let is_alike = own.element == others.element && own.rank() == others.rank();
        ensure!(is_alike, "a value can be both {own} and {others}");
        for dim in 0..own.rank() {
            if other.sizes[dim].is_some() || own.dims[dim] != others.dims[dim] {
                let size = Some(self.size(dim));
                self =
                    self.with_size(dim, size).with_bound(dim, own.dims[dim].max(others.dims[dim]));
            }
        }
        Ok(self)
    }

    /// Repeats the first position of a dimension, if its size turns out to be one.
    fn stretched(self, dim: usize) -> Self {
        match self.sizes[dim] {
            Some(size) if self.padded.dim(dim) > 1 => {
                self.map(|x| size.equal(1).select(x.slice_in(dim, 0..1), x))
            }
            _ => self,
        }
    }
}

/// Gives one bound to dimensions that broadcast together, and returns their common size. Each
/// member is a position in `arrays` and a dimension of that array.
pub(crate) fn unify<'a>(arrays: &mut [Bounded<'a>], members: &[(usize, usize)]) -> Size<'a> {
    let open = |&(array, dim): &(usize, usize)| arrays[array].open_size(dim);
    let bound = |&(array, dim): &(usize, usize)| arrays[array].padded.dim(dim);
    let sizes: Vec<_> = members.iter().filter_map(open).collect();
    let fixed = members.iter().filter(|member| open(member).is_none()).map(bound).find(|&n| n != 1);
    let are_equal = fixed.is_none() && sizes.iter().all(|&size| are_same(size, sizes[0]));
    let common_bound = fixed.or(members.iter().filter(|m| open(m).is_some()).map(bound).max())?;
    let common_size = match fixed {
        Some(_) => None,
        None if are_equal => Some(sizes[0]),
        None => sizes.into_iter().reduce(|all, size| all.equal(1).select(size, all)),
    };
    for &(array, dim) in members {
        if arrays[array].open_size(dim).is_some() {
            let resized = arrays[array].clone().with_bound(dim, common_bound);
            let resized = if are_equal { resized } else { resized.stretched(dim) };
            arrays[array] = resized.with_size(dim, common_size);
        }
    }
    common_size
}

/// As [`unify`], for the first `count` dimensions of two arrays.
pub(crate) fn align_leading<'a>(
    a: &mut Bounded<'a>,
    b: &mut Bounded<'a>,
    count: usize,
) -> Result<()> {
    let shapes = [&a, &b].map(|array| array.padded.shape());
    let fits = count <= a.rank().min(b.rank());
    ensure!(fits, "{} and {} do not share {count} dimensions", shapes[0], shapes[1]);
    let mut both = [a.clone(), b.clone()];
    for dim in 0..count {
        unify(&mut both, &[(0, dim), (1, dim)]);
    }
    [*a, *b] = both;
    Ok(())
}

/// The bound and the size of a dimension whose size is an integer scalar.
pub(crate) fn extent(size: Tensor) -> Result<(usize, Size)> {
    let [(low, high)] = limits(size)?[..] else { bail!("{} is not a size", size.shape()) };
    if high > MAX_BOUND {
        let error = error!("a size has no bound that is known at compile time");
        return Err(error.help("give it one with `tf.minimum`"));
    }
    let bound = high.max(0) as usize;
    Ok((bound, (low != high).then(|| size.reshape(&[]).clamp(0, bound).convert(S32))))
}

/// Each part is written over the padding of the one before. There must be at least one.
pub(crate) fn concatenate(mut parts: Vec<Bounded>, joined: usize) -> Result<Bounded> {
    let (tracer, count, rank) = (parts[0].padded.tracer(), parts.len(), parts[0].rank());
    let fits = joined < rank && parts.iter().all(|part| part.rank() == rank);
    ensure!(fits, "its inputs differ in rank, or have no dimension {joined}");
    let mut sizes = vec![None; rank];
    for dim in other_dims(rank, &[joined]) {
        sizes[dim] = unify(&mut parts, &Vec::from_iter((0..count).map(|part| (part, dim))));
    }
    let mut whole = tracer.concatenate(&Vec::from_iter(parts.iter().map(|x| x.padded)), joined);
    if let Some(open) = parts.iter().position(|part| part.sizes[joined].is_some()) {
        let mut end = tracer.scalar(S32, 0);
        for (position, part) in parts.iter().enumerate() {
            if position > open {
                whole = whole.dynamic_update_slice_in(joined, part.padded, end);
            }
            end = end + part.size(joined);
        }
        sizes[joined] = Some(end);
    }
    Bounded::new(whole, sizes)
}
