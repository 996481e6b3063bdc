//! The attributes that have a little syntax of their own.

use super::attributes::Attributes;
use crate::{GeneralConvolution, SliceDim, WindowDim};
use firnc_base::{Lexer, Result, ensure, error};

/// `{[0:4], [1:9:2]}`.
pub(super) fn slice(lexer: &mut Lexer) -> Result<Vec<SliceDim>> {
    lexer.list("{", "}", |lexer| {
        let start = lexer.expect("[").and_then(|()| lexer.integer())?;
        let limit = lexer.expect(":").and_then(|()| lexer.integer())?;
        let stride = if lexer.eat(":") { lexer.integer()? } else { 1 };
        lexer.expect("]").map(|()| SliceDim { start, limit, stride })
    })
}

/// `3x3` or `0_1x-2_2`: a group of integers for each dimension, which `read` must accept.
fn crossed<T>(lexer: &mut Lexer, form: &str, read: fn(&[i64]) -> Option<T>) -> Result<Vec<T>> {
    let position = lexer.position();
    let text = lexer.take(form, |c| matches!(c, '0'..='9' | 'x' | '_' | '-'))?;
    let group =
        |group: &str| read(&group.split('_').map(|n| n.parse().ok()).collect::<Option<Vec<_>>>()?);
    let groups: Option<_> = text.split('x').map(group).collect();
    groups.ok_or_else(|| lexer.locate(position, error!("expected {form}")))
}

fn sizes(lexer: &mut Lexer) -> Result<Vec<usize>> {
    crossed(lexer, "sizes like `3x3`", |group| match *group {
        [size] => size.try_into().ok(),
        _ => None,
    })
}

/// `low_high` or `low_high_interior` for each dimension.
pub(super) fn padding(lexer: &mut Lexer) -> Result<Vec<(i64, i64, usize)>> {
    crossed(lexer, "padding like `0_0x1_2`", |group| match *group {
        [low, high] => Some((low, high, 0)),
        [low, high, interior] => Some((low, high, interior.try_into().ok()?)),
        _ => None,
    })
}

/// The `window` attribute, and the dimensions in which it is reversed.
pub(super) fn window(attributes: &Attributes) -> Result<(Vec<WindowDim>, Vec<usize>)> {
    let fields = attributes.optional("window", Attributes::scan_braces)?.unwrap_or_default();
    let integers = |name| fields.optional(name, sizes);
    let sizes = integers("size")?.unwrap_or_default();
    let field = |name, default| {
        let entries = integers(name)?.unwrap_or(vec![default; sizes.len()]);
        ensure!(entries.len() == sizes.len(), "the window's `{name}` and `size` differ in rank");
        Ok(entries)
    };
    let (strides, reversals) = (field("stride", 1)?, field("rhs_reversal", 0)?);
    let (base_dilations, dilations) = (field("lhs_dilate", 1)?, field("rhs_dilate", 1)?);
    let pads = fields.optional("pad", padding)?.unwrap_or(vec![(0, 0, 0); sizes.len()]);
    ensure!(pads.len() == sizes.len(), "the window's `pad` and `size` differ in rank");
    fields.check_all_read()?;
    let dims = (0..sizes.len()).map(|i| WindowDim {
        size: sizes[i],
        stride: strides[i],
        low: pads[i].0,
        high: pads[i].1,
        base_dilation: base_dilations[i],
        dilation: dilations[i],
    });
    Ok((dims.collect(), (0..sizes.len()).filter(|&dim| reversals[dim] != 0).collect()))
}

pub(super) fn convolution(attributes: &Attributes) -> Result<GeneralConvolution> {
    let (window, reversed) = window(attributes)?;
    let [input, kernel, output] =
        attributes.required("dim_labels", |lexer| labels(lexer, window.len()))?;
    let groups = |name| attributes.optional(name, Lexer::integer).map(|count| count.unwrap_or(1));
    let (feature_groups, batch_groups) =
        (groups("feature_group_count")?, groups("batch_group_count")?);
    Ok(GeneralConvolution { input, kernel, output, window, reversed, feature_groups, batch_groups })
}

/// `b01f_01io->b01f`, as the places of the dimensions in our order.
fn labels(lexer: &mut Lexer, spatial: usize) -> Result<[Vec<usize>; 3]> {
    let position = lexer.position();
    let text = lexer.take("labels", |c| c.is_ascii_alphanumeric() || "_->".contains(c))?;
    let space: String = ('0'..='9').take(spatial).collect();
    let places = |given: &str, ours: String| -> Option<Vec<usize>> {
        (given.len() == ours.len())
            .then(|| ours.chars().map(|label| given.find(label)).collect())?
    };
    let all = || {
        let (input, rest) = text.split_once('_')?;
        let (kernel, output) = rest.split_once("->")?;
        let image = |given| places(given, format!("b{space}f"));
        Some([image(input)?, places(kernel, format!("{space}io"))?, image(output)?])
    };
    let refuse = || error!("expected labels like `b{space}f_{space}io->b{space}f`");
    all().ok_or_else(|| lexer.locate(position, refuse()))
}
