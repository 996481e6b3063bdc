//! Reads a digit from a picture of 5 by 3 pixels.

include!(concat!(env!("OUT_DIR"), "/digits.rs"));
