//! How both IRs call functions that XLA could call too.

use crate::named_enum;

named_enum! {
    /// The C signature of a custom call's target.
    pub enum CustomCallApi {
        /// `(out, in)`.
        Original = "original",
        /// `(out, in, status)`.
        StatusReturning = "status",
        /// `(out, in, opaque, opaque_len, status)`.
        StatusReturningUnified = "unified",
    }
}
