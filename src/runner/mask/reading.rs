//! Text with its spaces and escapes taken out. Programs differ in what they escape, so the text is
//! decoded, where encoding the secret would match only one of them.

#[derive(Default)]
pub struct Reading {
    pub text: String,
    /// For each of its bytes, the start and end of what that was in the original.
    spans: Vec<(usize, usize)>,
}

impl Reading {
    pub fn of(original: &str) -> Self {
        let mut reading = Self::default();
        original.char_indices().for_each(|(at, c)| reading.push(c, (at, at + c.len_utf8())));
        reading
    }

    /// As it is, unescaped once and twice (for JSON in a quoted string), and each of those as in a URL.
    pub fn all(original: &str) -> Vec<Self> {
        let mut all = vec![Self::of(original)];
        for _ in 0..2 {
            let next = all.last().filter(|last| last.text.contains('\\')).map(Self::unescaped);
            all.extend(next);
        }
        let in_urls: Vec<_> = all.iter().filter(|it| it.text.contains('%')).map(|it| it.decoded(percent)).collect();
        all.into_iter().chain(in_urls).collect()
    }

    pub fn unescaped(&self) -> Self {
        self.decoded(backslash)
    }

    /// Where `form`, which is not empty, is in the original.
    pub fn find<'a>(&'a self, form: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
        let found = (form.len() <= self.text.len()).then(|| self.text.match_indices(form));
        found.into_iter().flatten().map(|(at, _)| (self.spans[at].0, self.spans[at + form.len() - 1].1))
    }

    /// `escape` gives the character that the start of a text stands for, and how many bytes it takes.
    fn decoded(&self, escape: fn(&str) -> Option<(char, usize)>) -> Self {
        let (mut reading, mut at) = (Self::default(), 0);
        while let Some(plain) = self.text[at..].chars().next() {
            let (character, length) = escape(&self.text[at..]).unwrap_or((plain, plain.len_utf8()));
            reading.push(character, (self.spans[at].0, self.spans[at + length - 1].1));
            at += length;
        }
        reading
    }

    fn push(&mut self, character: char, span: (usize, usize)) {
        if !super::is_space(character) {
            self.text.push(character);
            self.spans.resize(self.text.len(), span);
        }
    }
}

/// The escapes of JSON, HCL and Go.
fn backslash(text: &str) -> Option<(char, usize)> {
    match text.strip_prefix('\\')?.chars().next()? {
        'n' | 'r' | 't' => Some((' ', 2)),
        plain @ ('\\' | '"' | '\'' | '/') => Some((plain, 2)),
        'U' => Some((char::from_u32(hex_after(text, 0, "\\U", 8)?)?, 10)),
        _ => {
            let units = [0, 6].into_iter().map_while(|at| u16::try_from(hex_after(text, at, "\\u", 4)?).ok());
            char::decode_utf16(units).next()?.ok().map(|character| (character, 6 * character.len_utf16()))
        }
    }
}

fn percent(text: &str) -> Option<(char, usize)> {
    let bytes: Vec<u8> = (0..4).map_while(|n| u8::try_from(hex_after(text, 3 * n, "%", 2)?).ok()).collect();
    let character = bytes.utf8_chunks().next()?.valid().chars().next()?;
    Some((character, 3 * character.len_utf8()))
}

fn hex_after(text: &str, at: usize, mark: &str, digits: usize) -> Option<u32> {
    u32::from_str_radix(text.get(at..)?.strip_prefix(mark)?.get(..digits)?, 16).ok()
}
