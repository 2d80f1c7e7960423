//! Reads the ASCII armour and the big-endian binary that OpenPGP and SSH both use.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The bytes of each `-----BEGIN <label>-----` block, or `None` if one is damaged.
pub fn unarmour(text: &str, label: &str) -> Option<Vec<Vec<u8>>> {
    let decode = |block: &str| {
        let lines = block.split_once(&format!("-----END {label}-----"))?.0.lines().map(str::trim);
        // Less OpenPGP's headers and checksum.
        let base64: String = lines.filter(|line| !line.contains(':') && !line.starts_with('=')).collect();
        BASE64_STANDARD.decode(base64).ok()
    };
    text.split(&format!("-----BEGIN {label}-----")).skip(1).map(decode).collect()
}

/// What is left to read. Each method gives `None` if that is too little.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.take(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes that come after their count, itself `width` bytes long.
    pub fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    /// An OpenPGP integer, which is counted in bits.
    pub fn integer(&mut self) -> Option<&'a [u8]> {
        let bits = self.number(2)?;
        self.take(bits.div_ceil(8))
    }
}
