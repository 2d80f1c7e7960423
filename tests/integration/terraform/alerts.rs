//! Notifiers, and what reaches them.
