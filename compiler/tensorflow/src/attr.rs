//! Typed access to a node's attributes.
//!
//! Real files leave out attributes that have their default value, so whoever reads one says what
//! the default is.

use crate::types::{PartialDims, element_type, known_dims, partial_dims, to_size};
use firnc_base::{Context, ElementType, Result, bail, error};
use firnc_proto::attr_value::{ListValue, Value};
use firnc_proto::{AttrValue, DataType, NameAttrList, NodeDef, TensorProto, TensorShapeProto};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone)]
pub(crate) struct Attrs<'a> {
    own: &'a BTreeMap<String, AttrValue>,
    /// The attributes that the enclosing function was called with. They fill placeholders.
    caller: Option<Rc<Self>>,
}

impl<'a> Attrs<'a> {
    pub(crate) fn new(own: &'a BTreeMap<String, AttrValue>, caller: Option<Rc<Self>>) -> Self {
        Self { own, caller }
    }

    pub(crate) fn of(node: &'a NodeDef) -> Self {
        Self::new(&node.attr, None)
    }

    /// The attributes that one of this node's gives to the function that it names.
    pub(crate) fn for_call(&self, function: &'a NameAttrList) -> Self {
        Self::new(&function.attr, self.caller.clone())
    }

    pub(crate) fn attr<T: Attr<'a>>(&self, name: &str) -> Result<T> {
        self.optional_attr(name)?.ok_or_else(|| error!("attribute `{name}` is missing"))
    }

    pub(crate) fn attr_or<T: Attr<'a>>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.optional_attr(name)?.unwrap_or(default))
    }

    pub(crate) fn optional_attr<T: Attr<'a>>(&self, name: &str) -> Result<Option<T>> {
        match (self.own.get(name).and_then(|attr| attr.value.as_ref()), &self.caller) {
            (None, _) => Ok(None),
            (Some(Value::Placeholder(name)), Some(caller)) => caller.optional_attr(name),
            (Some(value), _) => T::read(value).map(Some).at(|| format!("attribute `{name}`")),
        }
    }
}

/// A type that an attribute can be read as.
pub(crate) trait Attr<'a>: Sized {
    fn read(value: &'a Value) -> Result<Self>;
}

/// Implements [`Attr`] for a type and for a `Vec` of it, from the field that holds it in a single
/// value and in a list, and a conversion.
macro_rules! attrs {
    ($($type:ty, $what:literal: $variant:ident, $field:ident, $convert:expr;)*) => {$(
        impl<'a> Attr<'a> for $type {
            fn read(value: &'a Value) -> Result<Self> {
                match value {
                    Value::$variant(raw) => $convert(raw),
                    _ => bail!("expected {}", $what),
                }
            }
        }

        impl<'a> Attr<'a> for Vec<$type> {
            fn read(value: &'a Value) -> Result<Self> {
                list(value)?.$field.iter().map($convert).collect()
            }
        }
    )*};
}

attrs! {
    i64, "an integer": I, i, copy;
    usize, "an integer": I, i, |&raw| to_size(raw);
    f32, "a float": F, f, copy;
    f64, "a float": F, f, |&raw| Ok(f64::from(raw));
    bool, "a bool": B, b, copy;
    &'a [u8], "a string": S, s, |raw: &'a Vec<u8>| Ok(&raw[..]);
    &'a str, "a string": S, s, text;
    DataType, "a type": Type, r#type, data_type;
    ElementType, "a type": Type, r#type, |raw| element_type(data_type(raw)?);
    &'a TensorShapeProto, "a shape": Shape, shape, Ok;
    PartialDims, "a shape": Shape, shape, |raw| Ok(partial_dims(raw));
    Dims, "a shape": Shape, shape, |raw| known_dims(raw).map(Dims);
    &'a TensorProto, "a tensor": Tensor, tensor, |raw: &'a TensorProto| Ok(raw);
    &'a NameAttrList, "a function": Func, func, Ok;
}

/// A shape attribute in which every size is known.
pub(crate) struct Dims(pub(crate) Vec<usize>);

fn list(value: &Value) -> Result<&ListValue> {
    match value {
        Value::List(list) => Ok(list),
        _ => bail!("expected a list"),
    }
}

fn copy<T: Copy>(raw: &T) -> Result<T> {
    Ok(*raw)
}

fn text<T: AsRef<[u8]>>(raw: &T) -> Result<&str> {
    str::from_utf8(raw.as_ref()).map_err(|_| error!("expected UTF-8 text"))
}

fn data_type(&raw: &i32) -> Result<DataType> {
    DataType::try_from(raw).map_err(|_| error!("{raw} is not the number of a known type"))
}
