//! No secret value is written where people read.
