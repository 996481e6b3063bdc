//! The tables in which each family lists its ops' functions.

use crate::bounded::Bounded;
use crate::eval::{Node, Translate};
use crate::item::Item;
use crate::list::List;
use firnc_base::Result;
use firnc_hlo::Tensor;

pub(super) type Table = &'static [(&'static [&'static str], Translate)];

/// Makes a family's table of entries such as `"Add" | "AddV2" => add`. A function or a closure
/// takes a `&Node`, and gives a `Result` of any [`Outputs`].
macro_rules! ops {
    ($($($name:literal)|+ => $translate:expr),* $(,)?) => {
        &[$((&[$($name),+], |node| $crate::ops::table::outputs_of(node, $translate))),*]
    };
}
pub(super) use ops;

/// What an op's function may give: nothing, one output, or several.
pub(super) trait Outputs<'a> {
    fn into_items(self) -> Vec<Item<'a>>;
}

impl<'a> Outputs<'a> for () {
    fn into_items(self) -> Vec<Item<'a>> {
        Vec::new()
    }
}

macro_rules! single_outputs {
    ($($type:ident),*) => {
        $(impl<'a> Outputs<'a> for $type<'a> {
            fn into_items(self) -> Vec<Item<'a>> {
                [self].into_items()
            }
        })*
    };
}
single_outputs!(Tensor, Bounded, List, Item);

impl<'a, T: Into<Item<'a>>, const N: usize> Outputs<'a> for [T; N] {
    fn into_items(self) -> Vec<Item<'a>> {
        Vec::from(self).into_items()
    }
}

impl<'a, T: Into<Item<'a>>> Outputs<'a> for Vec<T> {
    fn into_items(self) -> Vec<Item<'a>> {
        self.into_iter().map(Into::into).collect()
    }
}

pub(super) fn outputs_of<'a, O: Outputs<'a>>(
    node: &Node<'a>,
    translate: impl FnOnce(&Node<'a>) -> Result<O>,
) -> Result<Vec<Item<'a>>> {
    translate(node).map(O::into_items)
}

/// An op's function, if one of `tables` has it.
pub(super) fn find_in(tables: &[Table], op: &str) -> Option<Translate> {
    let mut entries = tables.iter().copied().flatten();
    entries.find(|(names, _)| names.contains(&op)).map(|&(_, translate)| translate)
}
