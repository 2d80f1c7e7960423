//! Which paths an artifact leaves out, by Flux's rules.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Error;

pub const FILE_NAME: &str = ".sourceignore";
const SPEC_FIELD: &str = "spec.ignore";

const ALWAYS: &str = ".gitignore .gitmodules .gitattributes";
/// Flux's, less `*.zip`: modules upload those.
const DEFAULTS: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml \
    .goreleaser.yml .sops.yaml .flux.yaml";

/// The last rule that matches a path, or a folder above it, decides. So, unlike in Git, `!` can
/// restore a file in an excluded folder.
pub struct Exclusions(Vec<Rule>);

/// Neighbouring patterns that all exclude or all restore.
struct Rule {
    folder: PathBuf,
    patterns: Gitignore,
}

impl Exclusions {
    /// `files` holds the path and the text of each `.sourceignore`.
    pub fn new(mut files: Vec<(&Path, String)>, from_spec: Option<&str>) -> Result<Self, Error> {
        files.sort_by_key(|(path, _)| path.iter().count());
        files.extend(from_spec.map(|text| (Path::new(SPEC_FIELD), text.to_owned())));
        let mut own = Vec::new();
        for (path, text) in &files {
            let lines = text.trim_start_matches('\u{feff}').lines();
            let patterns: Vec<&str> = lines.filter(|line| !line.trim().is_empty() && !line.starts_with('#')).collect();
            for run in patterns.chunk_by(|a, b| a.starts_with('!') == b.starts_with('!')) {
                own.push(Rule::new(path, run.iter().copied())?);
            }
        }
        let defaults = if own.is_empty() { DEFAULTS } else { "" };
        let built_in = Rule::new(Path::new(FILE_NAME), ALWAYS.split_whitespace().chain(defaults.split_whitespace()))?;
        Ok(Self([built_in].into_iter().chain(own).collect()))
    }

    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        self.0.iter().rev().find_map(|rule| rule.verdict(path, is_folder)).unwrap_or(false)
    }
}

impl Rule {
    fn new<'a>(file: &Path, patterns: impl Iterator<Item = &'a str>) -> Result<Self, Error> {
        let bad = |error| Error::Pattern(file.to_owned(), error);
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns {
            builder.add_line(None, &with_plain_braces(pattern)).map_err(bad)?;
        }
        Ok(Self { folder: file.parent().unwrap_or(file).to_owned(), patterns: builder.build().map_err(bad)? })
    }

    fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let inside = path.strip_prefix(&self.folder).ok()?;
        // The last ancestor is the folder itself, about which its own file has no say.
        let steps = inside.ancestors().take_while(|step| !step.as_os_str().is_empty());
        let mut matches = steps.map(|step| self.patterns.matched(step, is_folder || step != inside));
        matches.find(|found| !found.is_none()).map(|found| found.is_ignore())
    }
}

/// The matcher reads `{a,b}` as a choice, and Git doesn't.
fn with_plain_braces(pattern: &str) -> String {
    let (mut plain, mut escaped) = (String::new(), false);
    for symbol in pattern.chars() {
        if !escaped && matches!(symbol, '{' | '}') {
            plain.push('\\');
        }
        plain.push(symbol);
        escaped = !escaped && symbol == '\\';
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(files: &[(&str, &str)], excluded: &[&str], kept: &[&str]) {
        let exclusions =
            Exclusions::new(files.iter().map(|(path, text)| (Path::new(*path), text.to_string())).collect(), None);
        let exclusions = exclusions.unwrap();
        let excludes = |path: &&str| exclusions.excludes(Path::new(path), path.ends_with('/'));
        assert_eq!(excluded.iter().find(|path| !excludes(path)), None, "it was kept");
        assert_eq!(kept.iter().find(|path| excludes(path)), None, "it was excluded");
    }

    #[test]
    fn the_defaults_apply_at_any_depth_and_spare_zip_files() {
        let excluded = ["a/.gitignore", "a/b.png", "x.tar.gz", ".github/", "a/.github/ci.yml", ".sops.yaml"];
        check(&[], &excluded, &["main.tf", "lambda.zip", ".github", ".sourceignore"]);
        check(&[(".sourceignore", "# nothing\r\n \n")], &excluded, &[]);
    }

    #[test]
    fn one_pattern_anywhere_turns_the_defaults_off() {
        check(
            &[("a/.sourceignore", "\u{feff}*.md\r\n")],
            &["a/b/c.md", ".gitignore"],
            &["logo.png", "c.md", "ab/c.md"],
        );
    }

    #[test]
    fn the_last_match_wins_even_inside_an_excluded_folder() {
        check(
            &[(".sourceignore", "/*\n!/infra/prod")],
            &["x", "infra/", "infra/dev/a"],
            &["infra/prod/", "infra/prod/a"],
        );
        check(&[(".sourceignore", "!keep\ndocs/")], &["docs/keep"], &["keep"]);
    }

    #[test]
    fn a_deeper_file_overrides_its_parents() {
        check(
            &[("-a/.sourceignore", "!*.md\n/top"), (".sourceignore", "*.md")],
            &["x.md", "-a/top"],
            &["-a/x.md", "-a/b/top"],
        );
        check(&[("a/.sourceignore", "*")], &["a/b"], &["a/"]);
    }

    #[test]
    fn braces_are_plain_text() {
        check(
            &[(".sourceignore", "{a,b}\n{{name}}/\nc{\n\\{d")],
            &["{a,b}", "{{name}}/x", "c{", "{d"],
            &["a", "name/x"],
        );
    }

    #[test]
    fn a_bad_pattern_names_its_file() {
        let error = Exclusions::new(vec![(Path::new("a/.sourceignore"), "[z-a]".into())], None).err().unwrap();
        assert!(error.to_string().starts_with("\"a/.sourceignore\" has a bad pattern"), "{error}");
    }
}
