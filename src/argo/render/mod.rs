//! Turns the files under an Application's path into objects. Pure.
