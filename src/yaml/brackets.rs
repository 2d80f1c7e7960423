//! Finds where brackets may be nested deeply, in one pass and before the parser runs.
//!
//! Only the parser knows which bracket opens a collection and which is text. So each is taken to open one, and all
//! these readings are followed at once by the rules that hold inside brackets. The true reading is among them.

/// The parser's time grows with the square of the depth, and it checks the depth only afterwards.
const DEEPEST: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum In {
    Gap,
    Plain,
    PlainAfterBlank,
    SingleQuotes,
    DoubleQuotes,
    Escape,
    Comment,
    Anchor,
    Tag,
    VerbatimTag,
}

/// Each offset by which the depth may have grown by a thousand since the last.
pub fn suspects(document: &str) -> impl Iterator<Item = usize> {
    // Of the readings that are in the same state, only the deepest is kept.
    let (mut readings, mut before) = (Vec::<(In, usize)>::new(), Vec::new());
    document.char_indices().filter_map(move |(offset, letter)| {
        let next = document[offset + letter.len_utf8()..].chars().next().unwrap_or('\n');
        std::mem::swap(&mut readings, &mut before);
        let mut keep = |state, depth: usize| match readings.iter_mut().find(|(known, _)| *known == state) {
            Some((_, deepest)) => *deepest = depth.max(*deepest),
            None if depth > 0 => readings.push((state, depth)),
            None => {}
        };
        let opens = matches!(letter, '[' | '{');
        keep(In::Gap, opens.into());
        for (state, depth) in before.drain(..) {
            match step(state, letter, next) {
                In::Gap if opens => keep(In::Gap, depth + 1),
                In::Gap if matches!(letter, ']' | '}') => keep(In::Gap, depth - 1),
                after => keep(after, depth),
            }
            // The parser skips it at the start of a line.
            if letter == '\u{feff}' && state == In::Gap {
                keep(In::Gap, depth);
            }
        }
        let is_suspect = readings.iter().any(|(_, depth)| *depth > DEEPEST);
        is_suspect.then(|| {
            readings.clear();
            offset
        })
    })
}

fn step(state: In, letter: char, next: char) -> In {
    match (state, letter) {
        (In::SingleQuotes, '\'') | (In::DoubleQuotes, '"') | (In::VerbatimTag, '>') => In::Gap,
        (In::DoubleQuotes, '\\') => In::Escape,
        (In::Escape, _) => In::DoubleQuotes,
        (In::Comment, _) if is_break(letter) => In::Gap,
        (In::SingleQuotes | In::DoubleQuotes | In::VerbatimTag | In::Comment, _) => state,
        (_, '[' | ']' | '{' | '}' | ',') => In::Gap,
        (In::Plain | In::PlainAfterBlank, _) if is_blank(letter) => In::PlainAfterBlank,
        (In::Plain | In::PlainAfterBlank, ':') if is_blank(next) => In::Gap,
        (In::PlainAfterBlank, '#') => In::Comment,
        (In::Plain | In::PlainAfterBlank, _) => In::Plain,
        _ if is_blank(letter) => In::Gap,
        (In::Tag, _) => In::Tag,
        (In::Anchor, _) if super::scalar::is_in_anchor(letter) => In::Anchor,
        (_, '?' | ':') => In::Gap,
        (_, '#') => In::Comment,
        (_, '\'') => In::SingleQuotes,
        (_, '"') => In::DoubleQuotes,
        (_, '&' | '*') => In::Anchor,
        (_, '!') if next == '<' => In::VerbatimTag,
        (_, '!') => In::Tag,
        _ => In::Plain,
    }
}

fn is_break(letter: char) -> bool {
    matches!(letter, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(letter: char) -> bool {
    is_break(letter) || matches!(letter, ' ' | '\t')
}
