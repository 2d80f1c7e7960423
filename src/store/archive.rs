//! Finds all that is stored for a backup, and puts it back.
