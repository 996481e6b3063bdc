//! Colour spaces and adjustments. The last dimension holds the channels.

use crate::ops::prelude::*;

type Channels<'a> = [Tensor<'a>; 3];

/// Applies `change` to the channels of the first input, in at least single precision.
fn map_channels<'a>(
    node: &Node<'a>,
    change: impl FnOnce(Channels<'a>) -> Channels<'a>,
) -> Result<Tensor<'a>> {
    let images = node.input(0)?;
    ensure!(images.dims().last() == Some(&3), "{} does not have 3 channels", images.shape());
    let last = images.rank() - 1;
    Ok(widened(images, |images| {
        node.tracer().stack(&change([0, 1, 2].map(|channel| images.index(last, channel))), last)
    }))
}

/// The hue, in sixths of a turn from red.
fn hue<'a>([red, green, blue]: Channels<'a>, most: Tensor<'a>, least: Tensor<'a>) -> Tensor<'a> {
    let chroma = most - least;
    let not_red = green.equal(most).select((blue - red) / chroma + 2, (red - green) / chroma + 4);
    let hue = chroma.greater(0).select(red.equal(most).select((green - blue) / chroma, not_red), 0);
    hue.less(0).select(hue + 6, hue)
}

/// The hue, and the greatest and the least channel.
fn hue_and_extremes(rgb @ [red, green, blue]: Channels<'_>) -> Channels<'_> {
    let (most, least) = (red.max(green).max(blue), red.min(green).min(blue));
    [hue(rgb, most, least), most, least]
}

/// The inverse of [`hue_and_extremes`].
fn mix([hue, most, least]: Channels<'_>) -> Channels<'_> {
    let shares = [(hue - 3).abs() - 1, 2.0 - (hue - 2).abs(), 2.0 - (hue - 4).abs()];
    shares.map(|share| least + (most - least) * share.clamp(0, 1))
}

fn saturation<'a>(most: Tensor<'a>, least: Tensor<'a>) -> Tensor<'a> {
    most.greater(0).select((most - least) / most, 0)
}

pub(super) fn rgb_to_hsv<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    map_channels(node, |rgb @ [red, green, blue]| {
        // As in TensorFlow, a NaN hides the channels before it, and is hidden by those after it.
        let most = [green, blue].into_iter().fold(red, |most, x| most.greater(x).select(most, x));
        let least = [green, blue].into_iter().fold(red, |least, x| least.less(x).select(least, x));
        [hue(rgb, most, least) / 6, saturation(most, least), most]
    })
}

pub(super) fn hsv_to_rgb<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    map_channels(node, |[hue, saturation, value]| mix([hue * 6, value, value * (1.0 - saturation)]))
}

pub(super) fn adjust_hue<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let turns = node.scalar(1)?;
    map_channels(node, |rgb| {
        let [hue, most, least] = hue_and_extremes(rgb);
        let turned = hue / 6 + turns;
        mix([(turned - turned.floor()) * 6, most, least])
    })
}

pub(super) fn adjust_saturation<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let factor = node.scalar(1)?;
    map_channels(node, |rgb| {
        let [hue, most, least] = hue_and_extremes(rgb);
        mix([hue, most, most * (1.0 - (saturation(most, least) * factor).clamp(0, 1))])
    })
}

pub(super) fn adjust_contrast<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (images, factor) = (node.input(0)?, node.scalar(1)?);
    ensure!(images.rank() >= 3, "{} lacks a height, a width or channels", images.shape());
    let plane = [images.rank() - 3, images.rank() - 2];
    Ok(widened(images, |images| {
        let mean = images.mean(&plane).expand_dims(&plane);
        (images - mean) * factor + mean
    }))
}
