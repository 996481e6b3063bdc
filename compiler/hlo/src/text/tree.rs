//! Tuples and layouts, which exist only while text is read.

use crate::infer::check_dims;
use crate::{MAX_NESTING, Tensor, check_size};
use firnc_base::{Lexer, Result, Shape, argsort, ensure, pick};
use std::rc::Rc;

/// Nested tuples. A token is an empty one, since it holds no array.
#[derive(Clone)]
pub(super) enum Tree<T> {
    Leaf(T),
    Tuple(Rc<[Tree<T>]>),
}

impl<T> Tree<T> {
    pub(super) fn leaves(&self) -> Vec<&T> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::Tuple(items) => items.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// The same tuples, with leaf `i` replaced by `leaves[i]`.
    pub(super) fn fill<U: Clone>(&self, leaves: &mut &[U]) -> Tree<U> {
        match self {
            Self::Leaf(_) => {
                let leaf = leaves[0].clone();
                *leaves = &leaves[1..];
                Tree::Leaf(leaf)
            }
            Self::Tuple(items) => Tree::Tuple(items.iter().map(|item| item.fill(leaves)).collect()),
        }
    }
}

/// An array as the text declares it.
#[derive(Clone)]
pub(super) struct Declared {
    pub(super) shape: Shape,
    /// The dimensions in the order of memory, the slowest first. Only `bitcast` and custom calls
    /// can tell.
    order: Vec<usize>,
}

impl Declared {
    pub(super) fn stored_shape(&self) -> Shape {
        self.shape.with_dims(pick(&self.shape.dims, &self.order))
    }

    /// The row-major array with the same bytes in memory.
    pub(super) fn store<'t>(&self, tensor: Tensor<'t>) -> Tensor<'t> {
        tensor.transpose(&self.order)
    }

    /// The inverse of [`Self::store`].
    pub(super) fn load<'t>(&self, stored: Tensor<'t>) -> Tensor<'t> {
        stored.reshape(&self.stored_shape().dims).transpose(&argsort(&self.order))
    }
}

/// `f32[2,3]{1,0}`, `token[]` or a tuple of such.
pub(super) fn declared(lexer: &mut Lexer) -> Result<Tree<Declared>> {
    nested(lexer, 0)
}

fn nested(lexer: &mut Lexer, depth: usize) -> Result<Tree<Declared>> {
    if depth > MAX_NESTING {
        return Err(lexer.error(format_args!("tuples nest past the limit of {MAX_NESTING}")));
    } else if lexer.sees("(") {
        return Ok(Tree::Tuple(lexer.list("(", ")", |lexer| nested(lexer, depth + 1))?.into()));
    } else if lexer.eat("token[]") {
        return Ok(Tree::Tuple([].into()));
    }
    let position = lexer.position();
    array(lexer).map(Tree::Leaf).map_err(|error| lexer.locate(position, error))
}

fn array(lexer: &mut Lexer) -> Result<Declared> {
    let shape = lexer.shape()?;
    check_size(&shape)?;
    // The body of a computation also starts with a brace, and follows the shape of its result.
    let starts_layout =
        |after: &str| after.starts_with(|c: char| matches!(c, '0'..='9' | ':' | '}'));
    if !lexer.rest().strip_prefix('{').is_some_and(starts_layout) {
        return Ok(Declared { order: (0..shape.rank()).collect(), shape });
    }
    lexer.expect("{")?;
    let mut order = Vec::new();
    while !lexer.sees("}") && !lexer.sees(":") {
        order.push(lexer.integer()?);
        lexer.eat(",");
    }
    if lexer.sees(":") {
        lexer.take("a tiling", |c| c != '}')?;
    }
    lexer.expect("}")?;
    ensure!(order.len() == shape.rank(), "the layout does not name each dimension of {shape}");
    check_dims(&order, shape.rank())?;
    order.reverse();
    Ok(Declared { shape, order })
}
