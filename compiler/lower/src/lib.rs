//! firnc's kernel generator and memory planner: HLO to loop IR.
