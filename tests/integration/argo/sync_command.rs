//! sync_command
