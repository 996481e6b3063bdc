//! Operations that XLA has and we do not, written with those that we have. The parser and the
//! TensorFlow importer share them.

mod apply;
mod eigen;
mod factor;
mod fft;
mod jacobi;
mod math;
mod matrix;
mod qr;
mod random;
mod schur;
mod spectrum;
mod triangular;
mod tridiagonal;

pub use apply::{lands_inside, map, scatter_many, select_and_scatter, selected_positions};
pub use eigen::{eigh, svd};
pub use factor::{Lu, cholesky, lu};
pub use fft::{FftKind, fft};
pub use math::{acos, acosh, asin, asinh, atan, atanh, cbrt, cosh, sinh};
pub use math::{reduce_precision, round_half_away};
pub use matrix::{adjoint, diagonal, identity_matrix, matrix_dims};
pub use matrix::{positions, square_dims, squared_magnitude, take_rows};
pub use qr::{Reflections, qr};
pub use random::{RngAlgorithm, philox, rng_bit_generator, threefry};
pub(crate) use schur::Schur;
pub use triangular::{TriangularSolve, triangular_solve};
pub use tridiagonal::{Pivoting, Tridiagonal};
