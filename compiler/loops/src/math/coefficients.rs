//! Made by tools/coefficients.py. Polynomials start with their constant term.

/// `exp(r)` for `|r| <= ln(2) / 2`.
pub(super) const EXP: [f32; 6] = [1.0, 0.9999997, 0.4999915, 0.16667648, 0.04189784, 0.008289717];

/// `tanh(r / 2) = r * (b + c * E) / E` there too, with `E = a + r^2`.
pub(super) const LOGISTIC: [f32; 3] = [10.002512, 4.168755, 0.08322917];

/// `2 * atanh(s) / s` in `s^2`, for `|s| <= 0.2`.
pub(super) const LOG: [f32; 4] = [2.0, 0.6666695, 0.39957657, 0.30364498];

pub(super) const TANH_LIMIT: f64 = 8.25;

/// `tanh(x) / x` in `x^2` up to the limit is this...
pub(super) const TANH_ABOVE: [f32; 5] = [1.0, 0.13431452, 0.003555955, 2.1628824e-05, 1.483675e-08];

/// ...over this.
pub(super) const TANH_BELOW: [f32; 5] = [1.0, 0.4676478, 0.026105333, 0.00033853896, 8.36733e-07];

pub(super) const ERF_LIMIT: f64 = 3.8125;

/// `erf(x) / x` in `x^2` up to the limit is this...
pub(super) const ERF_ABOVE: [f32; 6] =
    [1.1283792, 0.16561311, 0.049848076, 0.0028058826, 0.00028174752, 2.4859332e-06];

/// ...over this.
pub(super) const ERF_BELOW: [f32; 6] =
    [1.0, 0.48010555, 0.104205534, 0.013032015, 0.00096410356, 4.243156e-05];

/// `erfc(x) * exp(x^2)` in `(2x - 5) / (x + 2)`, for `x` from one to seven.
pub(super) const ERFC: [f64; 17] = [
    0.2108063640611436,
    -0.16728153027703793,
    0.04260784511268155,
    -0.00671464856106403,
    0.0002894073041810821,
    0.00010725560263385635,
    -1.2139950985499153e-05,
    -2.9555222252654334e-06,
    3.440189997910766e-07,
    1.2334757683226085e-07,
    -4.929177380806044e-09,
    -5.719746986500867e-09,
    -4.247096040867776e-10,
    2.2075209634121005e-10,
    5.3324886989718623e-11,
    -4.215608254633159e-12,
    -2.978441023227627e-12,
];

/// The bits of `2 / pi` after the point.
#[rustfmt::skip]
pub(super) const TWO_OVER_PI: [u32; 37] = [
    0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab,
    0xdebb_c561, 0xb724_6e3a, 0x424d_d2e0, 0x0649_2eea, 0x09d1_921c, 0xfe1d_eb1c, 0xb129_a73e,
    0xe882_35f5, 0x2ebb_4484, 0xe99c_7026, 0xb45f_7e41, 0x3991_d639, 0x8353_39f4, 0x9c84_5f8b,
    0xbdf9_283b, 0x1ff8_97ff, 0xde05_980f, 0xef2f_118b, 0x5a0a_6d1f, 0x6d36_7ecf, 0x27cb_09b7,
    0x4f46_3f66, 0x9e5f_ea2d, 0x7527_bac7, 0xebe5_f17b, 0x3d07_39f7, 0x8a52_92ea, 0x6bfb_5fb1,
    0x1f8d_5d08, 0x5603_3046,
];
