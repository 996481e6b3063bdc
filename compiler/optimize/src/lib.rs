//! firnc's passes from HLO to HLO.
