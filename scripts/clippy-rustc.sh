#!/bin/sh
# As RUSTC_WORKSPACE_WRAPPER, makes each warning of clippy or rustc fail the build.
exec clippy-driver "$@" -D warnings
