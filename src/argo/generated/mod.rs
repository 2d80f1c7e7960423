//! The GitRepository that `AutoCreateFluxResources=true` asks for.
