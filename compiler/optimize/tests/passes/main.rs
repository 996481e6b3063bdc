//! Tests of the passes. All compare numbers, through the interpreter, before and after.

mod compare;
mod complex;
mod files;
mod halves;
mod origins;
mod recurrences;
mod scale;
