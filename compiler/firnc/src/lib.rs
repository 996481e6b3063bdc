//! An ahead-of-time compiler from TensorFlow graphs to one object file and one header.
