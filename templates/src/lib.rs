//! The headers, programs and pages that firnc writes.
