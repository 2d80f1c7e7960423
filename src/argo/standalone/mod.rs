//! `--argo standalone`.

use super::Context;

pub async fn run(_context: Context) {
    std::future::pending().await
}
