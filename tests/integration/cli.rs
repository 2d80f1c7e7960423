//! The commands that people use.

mod approval;
mod habits;
mod installation;
mod objects;
mod operating;
mod state;
mod state_faults;
pub mod user;
