//! firnc's importer: TensorFlow graphs to HLO.
