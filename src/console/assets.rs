//! The page's files, built into the binary as they are. They hold no data, so they need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("page/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "actions.js",
    "api.js",
    "dom.js",
    "fleet.js",
    "icon.svg",
    "index.html",
    "keys.js",
    "layout.js",
    "main.js",
    "phases.js",
    "route.js",
    "state.js",
    "styles/base.css",
    "styles/graph.css",
    "styles/object.css",
    "styles/overview.css",
    "theme.js",
    "views/dialogs.js",
    "views/drift.js",
    "views/filters.js",
    "views/format.js",
    "views/frame.js",
    "views/graph.js",
    "views/icons.js",
    "views/object.js",
    "views/overview.js",
    "views/pieces.js",
    "views/plan.js",
    "views/runs.js",
    "views/versions.js",
    "visit.js",
];

pub fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, &(path, text)| {
        let kind = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let route = format!("/{}", path.trim_end_matches("index.html"));
        router.route(&route, get(move || async move { ([(CONTENT_TYPE, kind)], text) }))
    })
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    /// It could draw no object in a phase that it lacks.
    #[test]
    fn the_page_knows_every_phase_in_its_order() {
        let names = |source: &'static str, opening: &str| -> Vec<_> {
            let body = source.split_once(opening).unwrap().1.split_once("\n}").unwrap().0;
            Regex::new(r"(?m)^ +(\w+)").unwrap().captures_iter(body).map(|it| it[1].to_owned()).collect()
        };
        let phases = names(include_str!("../steer/situation.rs"), "pub enum Phase {");
        assert!(phases.contains(&"Ready".to_owned()));
        assert_eq!(names(include_str!("page/phases.js"), "PHASES = {"), phases);
    }
}
