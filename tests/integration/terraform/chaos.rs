//! Faults between the controller and the API server.
