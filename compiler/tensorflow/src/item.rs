//! What flows along a graph's edges.
//!
//! HLO's control flow carries only arrays, so an item can be taken apart into its *leaves*, and put
//! together again around others.

use crate::bounded::Bounded;
use crate::list::List;
use firnc_base::{Error, Result, bail, ensure, error};
use firnc_hlo::Tensor;
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ResourceId(pub(crate) usize);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item<'a> {
    Tensor(Tensor<'a>),
    /// A tensor whose size depends on the data.
    Bounded(Bounded<'a>),
    List(List<'a>),
    /// The handle of a variable, a `TensorArray` or a stack.
    Resource(ResourceId),
    /// Something that may be passed around but not used, such as a string, with the reason.
    Unavailable(Rc<Error>),
    /// What an optional may hold. The branches of a conditional put different things in one, so it
    /// has a place for each shape of array, and one for anything else.
    Optional(BTreeMap<Option<String>, Item<'a>>),
    /// The output of a node in a branch that is not taken.
    Dead,
}

impl<'a> From<Tensor<'a>> for Item<'a> {
    fn from(tensor: Tensor<'a>) -> Self {
        Self::Tensor(tensor)
    }
}

/// It is a plain tensor if its sizes turn out to be constant.
impl<'a> From<Bounded<'a>> for Item<'a> {
    fn from(array: Bounded<'a>) -> Self {
        let array = array.settled();
        if array.is_open() { Self::Bounded(array) } else { Self::Tensor(array.padded) }
    }
}

impl<'a> From<List<'a>> for Item<'a> {
    fn from(list: List<'a>) -> Self {
        Self::List(list)
    }
}

impl From<Error> for Item<'_> {
    fn from(reason: Error) -> Self {
        Self::Unavailable(reason.into())
    }
}

impl<'a> Item<'a> {
    fn mismatch<T>(&self, expected: &str) -> Result<T> {
        match self {
            Self::Tensor(tensor) => bail!("expected {expected}, not {}", tensor.shape()),
            Self::Bounded(_) => {
                Err(error!("its size depends on the data, which is not allowed here")
                    .help("keep the size fixed, by masking elements instead of removing them"))
            }
            Self::List(_) => bail!("expected {expected}, not a list of tensors"),
            Self::Resource(_) => bail!("expected {expected}, not the handle of a resource"),
            Self::Unavailable(reason) => Err(Error::clone(reason)),
            Self::Optional(_) => bail!("expected {expected}, not an optional"),
            Self::Dead => bail!("it is in a branch that is never taken"),
        }
    }

    pub(crate) fn tensor(&self) -> Result<Tensor<'a>> {
        match self {
            Self::Tensor(tensor) => tensor.checked(),
            _ => self.mismatch("a tensor"),
        }
    }

    /// A tensor of either kind.
    pub(crate) fn bounded(&self) -> Result<Bounded<'a>> {
        match self {
            Self::Bounded(array) => Ok(array.clone()),
            _ => self.tensor().map(Bounded::from),
        }
    }

    pub(crate) fn list(&self) -> Result<List<'a>> {
        match self {
            Self::List(list) => Ok(list.clone()),
            _ => self.mismatch("a list of tensors"),
        }
    }

    pub(crate) fn resource(&self) -> Result<ResourceId> {
        match self {
            Self::Resource(id) => Ok(*id),
            _ => self.mismatch("the handle of a resource"),
        }
    }

    /// The same item with each leaf replaced, in a fixed order.
    pub(crate) fn map_leaves(&self, map: &mut dyn FnMut(Tensor<'a>) -> Tensor<'a>) -> Self {
        match self {
            Self::Tensor(tensor) => Self::Tensor(map(*tensor)),
            Self::Bounded(array) => Self::Bounded(array.map_leaves(map)),
            Self::List(list) => Self::List(list.map_leaves(map)),
            Self::Optional(held) => Self::Optional(
                held.iter().map(|(place, item)| (place.clone(), item.map_leaves(map))).collect(),
            ),
            _ => self.clone(),
        }
    }

    pub(crate) fn leaves(&self) -> Vec<Tensor<'a>> {
        let mut leaves = Vec::new();
        self.map_leaves(&mut |leaf| {
            leaves.push(leaf);
            leaf
        });
        leaves
    }

    /// This item in a form that `other` can take too, so that `a.conform(b)` and `b.conform(a)`
    /// have leaves of the same shapes.
    pub(crate) fn conform(&self, other: &Self) -> Result<Self> {
        match (self, other) {
            _ if self == other => Ok(self.clone()),
            (Self::Unavailable(_), _) | (_, Self::Dead) => Ok(self.clone()),
            (_, Self::Unavailable(_)) => Ok(other.clone()),
            // Any value will do, and a constant can then stay one.
            (Self::Dead, _) => Ok(other
                .map_leaves(&mut |leaf| if leaf.is_constant() { leaf } else { leaf.zeros_like() })),
            (Self::Tensor(own), Self::Tensor(other)) => {
                let (own, other) = (own.shape(), other.shape());
                ensure!(
                    own == other,
                    "a value can be both {own} and {other}, but shapes are fixed"
                );
                Ok(self.clone())
            }
            (Self::Tensor(_) | Self::Bounded(_), Self::Tensor(_) | Self::Bounded(_)) => {
                self.bounded()?.conform(&other.bounded()?).map(Self::Bounded)
            }
            (Self::List(own), Self::List(other)) => own.conform(other).map(Self::List),
            (Self::Optional(own), Self::Optional(other)) => {
                let conformed = |place: &Option<String>| {
                    let [own, other] =
                        [own, other].map(|held| held.get(place).unwrap_or(&Self::Dead));
                    Ok((place.clone(), own.conform(other)?))
                };
                own.keys()
                    .chain(other.keys())
                    .map(conformed)
                    .collect::<Result<_>>()
                    .map(Self::Optional)
            }
            (Self::Resource(_), Self::Resource(_)) => {
                bail!("which resource a handle refers to is not known until the model runs")
            }
            _ => bail!("a value can be of two different kinds"),
        }
    }
}
