//! An object's alerts, until they are delivered.
