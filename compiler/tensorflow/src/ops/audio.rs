//! The front end of speech models: spectrograms, and mel-frequency cepstral coefficients.

use super::prelude::*;
use firnc_hlo::IndexingDims;
use firnc_hlo::expand::{FftKind, fft};
use std::f64::consts::{PI, TAU};

pub(super) const OPS: Table = ops! {
    "AudioSpectrogram" => spectrogram,
    "Mfcc" => mfcc,
};

/// Zero and up, as `f64`. Tables made from this are constants by the time that the model runs.
fn counting<'a>(node: &Node<'a>, count: usize) -> Tensor<'a> {
    node.tracer().iota(&Shape::new(F64, [count]), 0)
}

/// From `[sample, channel]` to `[channel, frame, frequency]`.
fn spectrogram<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (audio, tracer) = (node.input(0)?, node.tracer());
    let [samples, channels] = audio.dims_of()?;
    let (window, stride): (usize, usize) = (node.attr("window_size")?, node.attr("stride")?);
    ensure!(
        window >= 2 && stride >= 1,
        "`window_size` must be at least 2, and `stride` at least 1"
    );
    let length = window.next_power_of_two();
    let Some(last_start) = samples.checked_sub(window) else {
        return Ok(tracer.zeros(&Shape::new(F32, [channels, 0, length / 2 + 1])));
    };

    let starts = tracer.iota(&Shape::new(S32, [last_start / stride + 1, 1]), 0) * stride;
    let dims = IndexingDims { window: vec![0, 2], collapsed: Vec::new(), indexed: vec![1] };
    let frames = audio.matrix_transpose().gather(starts, &dims, &[channels, window]);
    let hann = (0.5 - 0.5 * (counting(node, window) * (TAU / window as f64)).cos()).convert(F32);
    let padded = (frames * hann).pad_in(2, 0, 0, (length - window) as i64);
    let spectrum = fft(padded, FftKind::Real, &[length]);
    let power = spectrum.real().square() + spectrum.imag().square();
    Ok(if node.attr_or("magnitude_squared", false)? { power } else { power.sqrt() })
}

/// The cosine transform of the logarithms of a mel filter bank's outputs.
fn mfcc<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let power = node.input(0)?;
    let [_, _, bins] = power.dims_of()?;
    let filters: usize = node.attr_or("filterbank_channel_count", 40)?;
    let coefficients: usize = node.attr_or("dct_coefficient_count", 13)?;
    ensure!(bins >= 2, "the spectrogram, {}, must have at least two frequencies", power.shape());
    ensure!(
        (1..=filters).contains(&coefficients),
        "`dct_coefficient_count` must be from 1 to `filterbank_channel_count`, which is {filters}"
    );
    let energies = power.sqrt().matmul(filter_bank(node, bins, filters)?.convert(F32));

    // The logarithms are large and alike, so the sums cancel, and need the extra digits.
    let phases = (counting(node, filters) + 0.5).expand_dims(&[1]) * counting(node, coefficients);
    let cosines = (phases * (PI / filters as f64)).cos() * (2.0 / filters as f64).sqrt();
    Ok(energies.convert(F64).max(1e-12).log().matmul(cosines).convert(F32))
}

/// `[bins, filters]`: overlapping triangles, evenly spaced on the mel scale.
fn filter_bank<'a>(node: &Node<'a>, bins: usize, filters: usize) -> Result<Tensor<'a>> {
    let low: f64 = node.attr_or("lower_frequency_limit", 20.0)?;
    let high: f64 = node.attr_or("upper_frequency_limit", 4000.0)?;
    ensure!(0.0 <= low && low < high, "the frequency limits, {low} and {high}, are not a range");
    let mel = |hertz: Tensor<'a>| (hertz / 700).log1p();
    let [low, high] = [low, high].map(|limit| node.tracer().scalar(F64, limit));

    let bin = counting(node, bins).expand_dims(&[1]);
    let bin_width = node.scalar(1)?.convert(F64) / (2 * (bins - 1));
    let place = (mel(bin * bin_width) - mel(low)) / (mel(high) - mel(low)) * (filters + 1);
    let weights = (1.0 - (place - (counting(node, filters) + 1)).abs()).max(0);
    // The bin nearest to the lower limit is left out, with all below it.
    Ok(bin.greater_equal((low / bin_width + 1.5).floor()).select(weights, 0))
}
