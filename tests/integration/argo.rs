//! Argo CD Applications, in both modes.

mod companion;
mod lua;
mod standalone;
mod sync_command;
