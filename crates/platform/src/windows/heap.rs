//! The memory that this process has freed, which is left to the system's own heap.

pub fn keep_lean() {}

pub fn trim() {}
