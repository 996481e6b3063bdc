//! A list of tensors: what a `TensorList` is, and what a `TensorArray` or a stack holds.
//!
//! While every index is known at compile time the elements stay apart, so the list can grow and
//! its elements can differ in shape. An index known only at run time needs them in one array.

use crate::bounded::{Bounded, extent};
use crate::limits::known_int;
use crate::types::{PartialDims, to_size};
use firnc_base::ElementType::{self, S32};
use firnc_base::{Result, Shape, bail, ensure, error};
use firnc_hlo::{IndexingDims, MAX_RANK, Tensor, Tracer};
use rpds::RedBlackTreeMap;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The longest list whose elements can be handled one by one.
const MAX_SEPARATE: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct List<'a> {
    element: ElementType,
    /// What the graph has said of the elements' dimensions.
    declared: PartialDims,
    /// An `s32[]`.
    pub(crate) length: Tensor<'a>,
    /// How many elements there is room for.
    capacity: usize,
    /// Whether a write past the capacity makes room.
    pub(crate) grows: bool,
    contents: Contents<'a>,
    /// For each dimension that is open in some element: by how much each falls short of its bound,
    /// as an `s32[capacity]`.
    slack: BTreeMap<usize, Tensor<'a>>,
}

#[derive(Clone, Debug, PartialEq)]
enum Contents<'a> {
    /// The elements that were not written are zeros.
    Separate(Written<'a>),
    /// Its first dimension is the capacity.
    Stacked(Tensor<'a>),
    /// All that was pushed is this constant. A loop's gradient saves shapes by pushing them in each
    /// iteration, and they must still be constant when they are popped.
    Repeated(Tensor<'a>),
}

/// Tensors by position. Every version of a list stays on its edge of the graph, so a clone takes
/// constant time and shares all that it can.
#[derive(Clone, Debug, Default)]
struct Written<'a> {
    /// Where each element is in `history`.
    entries: RedBlackTreeMap<usize, usize>,
    /// All that was written to any version.
    history: Rc<RefCell<Vec<Tensor<'a>>>>,
}

impl<'a> Written<'a> {
    fn get(&self, position: usize) -> Option<Tensor<'a>> {
        self.entries.get(&position).map(|&entry| self.history.borrow()[entry])
    }

    fn insert(&mut self, position: usize, element: Tensor<'a>) {
        let mut history = self.history.borrow_mut();
        self.entries.insert_mut(position, history.len());
        history.push(element);
    }

    fn iter(&self) -> impl Iterator<Item = (usize, Tensor<'a>)> {
        self.entries.iter().map(|(&position, &entry)| (position, self.history.borrow()[entry]))
    }
}

impl PartialEq for Written<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a> List<'a> {
    /// A list of `length` elements that have not been written.
    pub(crate) fn new(tracer: &'a Tracer, element: ElementType, length: usize) -> Self {
        let (declared, contents) = (PartialDims::default(), Contents::Separate(Written::default()));
        let (capacity, length) = (length, tracer.scalar(S32, length));
        Self { element, declared, length, capacity, grows: false, contents, slack: BTreeMap::new() }
    }

    /// An empty list to push onto, with no limit if `capacity` gives none.
    pub(crate) fn empty(tracer: &'a Tracer, element: ElementType, capacity: Option<usize>) -> Self {
        let empty = Self::new(tracer, element, 0);
        Self { capacity: capacity.unwrap_or(0), grows: capacity.is_none(), ..empty }
    }

    /// A list of elements that have not been written, whose length may have a bound.
    pub(crate) fn reserved(length: Tensor<'a>, element: ElementType) -> Result<Self> {
        let (bound, size) = match known_int(length) {
            Some(known) => (to_size(known)?, None),
            None => extent(length)?,
        };
        let list = Self::new(length.tracer(), element, bound);
        Ok(Self { length: size.unwrap_or(list.length), ..list })
    }

    pub(crate) fn of_rows(rows: Bounded<'a>) -> Self {
        let list = Self::new(rows.padded.tracer(), rows.padded.element(), rows.padded.dim(0));
        let all = list.length.tracer().iota(&Shape::new(S32, [list.capacity]), 0);
        Self { length: rows.size(0), ..list }.with_rows(rows.padded).with_sizes(all, &rows)
    }

    /// Notes that the elements at a vector of `indices` have the sizes of those of `rows`.
    pub(crate) fn with_sizes(mut self, indices: Tensor<'a>, rows: &Bounded<'a>) -> Self {
        let opened = rows.open_dims().into_iter().filter_map(|dim| dim.checked_sub(1));
        self.open(opened);
        let dims = IndexingDims { window: Vec::new(), collapsed: vec![0], indexed: vec![0] };
        for (&dim, slack) in &mut self.slack {
            let own = (rows.padded.dim(dim + 1) as i64 - rows.size(dim + 1))
                .broadcast_to(&indices.dims());
            *slack = slack.scatter(indices.expand_dims(&[1]), own, &dims, |_, new| new);
        }
        self
    }

    fn open(&mut self, dims: impl IntoIterator<Item = usize>) {
        let none = || self.length.tracer().zeros(&Shape::new(S32, [self.capacity]));
        dims.into_iter().for_each(|dim| _ = self.slack.entry(dim).or_insert_with(none));
    }

    /// An element, or an array of them, with the sizes of the one at `index`.
    pub(crate) fn sized(&self, values: Tensor<'a>, index: Tensor<'a>) -> Bounded<'a> {
        let added = values.rank().saturating_sub(self.dims().0.map_or(0, |dims| dims.len()));
        self.slack.iter().fold(values.into(), |values: Bounded, (dim, slack)| {
            let size = values.padded.dim(added + dim) as i64 - slack.take(0, index.reshape(&[]));
            values.with_size(added + dim, Some(size.max(0)))
        })
    }

    /// A list like this one in which nothing has been written.
    pub(crate) fn cleared(&self) -> Self {
        Self {
            declared: self.dims(),
            contents: Contents::Separate(Written::default()),
            ..self.clone()
        }
    }

    /// Adds to what is known of the elements' dimensions.
    pub(crate) fn declaring(self, dims: &PartialDims) -> Self {
        Self { declared: self.declared.or(dims), ..self }
    }

    pub(crate) fn is_unwritten(&self) -> bool {
        matches!(&self.contents, Contents::Separate(elements) if elements.iter().next().is_none())
    }

    /// The dimensions of the first element written, or else those that were declared.
    pub(crate) fn dims(&self) -> PartialDims {
        let written = match &self.contents {
            Contents::Separate(elements) => elements.iter().next().map(|(_, first)| first.dims()),
            Contents::Stacked(rows) => Some(rows.dims().into_iter().skip(1).collect()),
            Contents::Repeated(value) => Some(value.dims()),
        };
        written.map_or(self.declared.clone(), |dims| PartialDims::exactly(&dims))
    }

    fn zero_element(&self) -> Result<Tensor<'a>> {
        let dims = self.declared.known().or(self.dims().known()).ok_or_else(|| {
            error!("a list is read before it is written, and its elements are {}", self.declared)
                .help("give it an `element_shape` with every size")
        })?;
        self.length.tracer().zeros(&Shape::new(self.element, dims)).checked()
    }

    pub(crate) fn known_length(&self) -> Result<usize> {
        let length = known_int(self.length).and_then(|length| usize::try_from(length).ok());
        length.ok_or_else(|| error!("the list's length is not known until the model runs"))
    }

    /// The first `count` elements as the rows of one array.
    pub(crate) fn rows(&self, count: usize) -> Result<Tensor<'a>> {
        let elements = match &self.contents {
            Contents::Stacked(rows) => return rows.slice_in(0, 0..count).checked(),
            Contents::Repeated(value) => return repeat(*value, count).checked(),
            Contents::Separate(elements) => elements,
        };
        let gap = |size| self.zero_element().map(|zero| repeat(zero, size));
        let (mut parts, mut next) = (Vec::new(), 0);
        for (position, element) in elements.iter().take_while(|&(position, _)| position < count) {
            parts.extend((position > next).then(|| gap(position - next)).transpose()?);
            parts.push(element.expand_dims(&[0]));
            next = position + 1;
        }
        parts.extend((count > next || count == 0).then(|| gap(count - next)).transpose()?);
        self.length.tracer().concatenate(&parts, 0).checked()
    }

    /// All that there is room for, as the rows of one array.
    pub(crate) fn all_rows(&self) -> Result<Tensor<'a>> {
        self.rows(self.room()?)
    }

    /// The capacity, which pushes of a repeated constant do not keep up.
    fn room(&self) -> Result<usize> {
        match self.contents {
            Contents::Repeated(_) if self.grows => self.known_length(),
            _ => Ok(self.capacity),
        }
    }

    pub(crate) fn elements(&self) -> Result<Vec<Bounded<'a>>> {
        let length = self.known_length()?;
        ensure!(length <= MAX_SEPARATE, "the list is past the limit of {MAX_SEPARATE} elements");
        let sized = |position| match self.slack.is_empty() {
            true => self.at(position).map(Bounded::from),
            false => self.get(self.length.scalar_like(position)),
        };
        (0..length).map(sized).collect()
    }

    /// The position that an index stands for, if it is known at compile time.
    fn position(&self, index: Tensor, may_grow: bool) -> Result<Option<usize>> {
        let is_index = index.count() == 1 && index.element() == S32;
        ensure!(is_index, "an index into a list is an s32[], not {}", index.shape());
        let Some(index) = known_int(index) else { return Ok(None) };
        match usize::try_from(index) {
            Ok(position) if position < self.capacity || may_grow => Ok(Some(position)),
            _ => bail!("index {index} is outside a list with room for {}", self.capacity),
        }
    }

    fn at(&self, position: usize) -> Result<Tensor<'a>> {
        match &self.contents {
            Contents::Separate(elements) => {
                elements.get(position).map_or_else(|| self.zero_element(), Ok)
            }
            Contents::Stacked(rows) => Ok(rows.index(0, position)),
            Contents::Repeated(value) => Ok(*value),
        }
    }

    pub(crate) fn get(&self, index: Tensor<'a>) -> Result<Bounded<'a>> {
        Ok(self.sized(self.get_padded(index)?, index))
    }

    fn get_padded(&self, index: Tensor<'a>) -> Result<Tensor<'a>> {
        if let Contents::Repeated(value) = self.contents {
            return Ok(value);
        }
        match self.position(index, false)? {
            Some(position) => self.at(position),
            None if self.capacity == 0 => self.zero_element(),
            None => Ok(self.all_rows()?.dynamic_slice_in(0, index.reshape(&[]), 1).squeeze(&[0])),
        }
    }

    pub(crate) fn set(self, index: Tensor<'a>, value: Bounded<'a>) -> Result<Self> {
        let list = self.set_padded(index, value.padded)?;
        if list.slack.is_empty() && !value.is_open() {
            return Ok(list);
        }
        let row = Bounded::new(value.padded.expand_dims(&[0]), [vec![None], value.sizes].concat())?;
        Ok(list.with_sizes(index.reshape(&[1]), &row))
    }

    fn set_padded(mut self, index: Tensor<'a>, value: Tensor<'a>) -> Result<Self> {
        let (element, dims) = (self.element, &self.declared);
        let fits = value.element() == element && dims.admits(&value.dims());
        ensure!(fits, "{} cannot go into a list of {element}{dims}", value.shape());
        self.reserve(self.room()?);
        let position = self.position(index, self.grows)?;
        let index = index.reshape(&[]);
        if self.grows {
            let position = position.ok_or_else(|| {
                error!("a list with no limit on its size grows in a way known only at run time")
                    .help(
                        "give it a fixed size or, if a gradient made it, set `maximum_iterations`",
                    )
            })?;
            self.length = self.length.max(position + 1);
            self.reserve(position + 1);
        }
        match (position, &mut self.contents) {
            (Some(position), Contents::Separate(elements)) => {
                elements.insert(position, value);
                Ok(self)
            }
            _ => {
                let dims = PartialDims::exactly(&value.dims());
                let rows = self.clone().declaring(&dims).rows(self.capacity)?;
                let row = value.expand_dims(&[0]);
                let (found, held) = (row.dims(), rows.dims());
                ensure!(found[1..] == held[1..], "the list's elements differ in shape from {dims}");
                let rows =
                    if held[0] == 0 { rows } else { rows.dynamic_update_slice_in(0, row, index) };
                Ok(self.with_rows(rows))
            }
        }
    }

    /// The same list with other contents, as many as there is room for.
    pub(crate) fn with_rows(self, rows: Tensor<'a>) -> Self {
        Self { contents: Contents::Stacked(rows), ..self }
    }

    pub(crate) fn push(self, value: Bounded<'a>) -> Result<Self> {
        let (end, padded) = (self.length, value.padded);
        let is_short = padded.rank() <= 1 && padded.count() <= MAX_RANK && !value.is_open();
        if is_short
            && padded.element().is_integer()
            && let Some(repeating) = self.repeating(padded)
        {
            return Ok(Self { length: end + 1, ..repeating });
        }
        Ok(Self { length: end + 1, ..self.set(end, value)? })
    }

    /// The list as one that repeats `value`, if that is constant and nothing else is in the list.
    fn repeating(&self, value: Tensor<'a>) -> Option<Self> {
        let literal = value.literal().ok().filter(|_| value.element() == self.element)?;
        match self.contents {
            Contents::Repeated(held) => (held.literal() == Ok(literal)).then(|| self.clone()),
            _ => (self.is_unwritten() && self.known_length() == Ok(0))
                .then(|| Self { contents: Contents::Repeated(value), ..self.clone() }),
        }
    }

    pub(crate) fn pop(self) -> Result<(Self, Bounded<'a>)> {
        let length = self.length - 1;
        let last = self.get(length)?;
        Ok((Self { length, ..self }, last))
    }

    fn reserve(&mut self, capacity: usize) {
        let extra = capacity.saturating_sub(self.capacity);
        self.capacity += extra;
        if let Contents::Stacked(rows) = &mut self.contents {
            *rows = rows.pad_in(0, 0, 0, extra as i64);
        }
        self.slack.values_mut().for_each(|slack| *slack = slack.pad_in(0, 0, 0, extra as i64));
    }

    pub(crate) fn map_leaves(&self, mut map: impl FnMut(Tensor<'a>) -> Tensor<'a>) -> Self {
        let length = map(self.length);
        let contents = match &self.contents {
            Contents::Separate(elements) => {
                let mut mapped = Written::default();
                elements
                    .iter()
                    .for_each(|(position, element)| mapped.insert(position, map(element)));
                Contents::Separate(mapped)
            }
            Contents::Stacked(rows) => Contents::Stacked(map(*rows)),
            Contents::Repeated(value) => Contents::Repeated(*value),
        };
        let slack = self.slack.iter().map(|(&dim, &slack)| (dim, map(slack))).collect();
        Self { length, contents, slack, ..self.clone() }
    }

    /// As [`Item::conform`](crate::item::Item::conform).
    pub(crate) fn conform(&self, other: &Self) -> Result<Self> {
        if let (Contents::Repeated(value), _) | (_, Contents::Repeated(value)) =
            (&self.contents, &other.contents)
            && let (Some(list), Some(_)) = (self.repeating(*value), other.repeating(*value))
        {
            return Ok(list);
        }
        let mut list = Self { grows: self.grows || other.grows, ..self.clone() };
        list.reserve(self.room()?.max(other.room()?));
        list.open(other.slack.keys().copied());
        if self.is_unwritten() && other.is_unwritten() {
            return Ok(list);
        }
        let dims = if other.is_unwritten() { self.dims() } else { other.dims() };
        let rows = list.clone().declaring(&dims).rows(list.capacity)?;
        let fits = self.element == other.element && dims.admits(&rows.dims()[1..]);
        ensure!(fits, "a list's elements can be both {} and {dims}", self.dims());
        Ok(list.with_rows(rows))
    }
}

fn repeat(row: Tensor, count: usize) -> Tensor {
    row.broadcast_to(&[&[count], &row.dims()[..]].concat())
}
