//! The TensorFlow file formats that firnc reads.
