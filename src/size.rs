//! Sizes in bytes, written as Kubernetes writes them.

const BINARY: [(&str, u64); 4] = [("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];
const DECIMAL: [(&str, u64); 4] = [("G", 1_000_000_000), ("M", 1_000_000), ("k", 1_000), ("", 1)];

pub fn parse(text: &str) -> Result<u64, String> {
    let read = |(suffix, unit): (&str, u64)| text.strip_suffix(suffix)?.parse::<u64>().ok()?.checked_mul(unit);
    let size = BINARY.into_iter().chain(DECIMAL).find_map(read).filter(|size| *size > 0);
    size.ok_or_else(|| format!("{text:?} is not a size above zero, such as 500Mi or 2Gi"))
}

pub fn show(size: u64) -> String {
    let whole = BINARY.into_iter().chain(DECIMAL).find(|(_, unit)| *unit > 1 && size.is_multiple_of(*unit));
    whole.map_or_else(|| format!("{size} bytes"), |(suffix, unit)| format!("{}{suffix}", size / unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_shown() {
        for (text, size, shown) in [("1Gi", 1 << 30, "1Gi"), ("500M", 500_000_000, "500M"), ("7", 7, "7 bytes")] {
            assert_eq!((parse(text), show(size).as_str()), (Ok(size), shown));
        }
        for text in ["", "0", "1GB", "1.5Gi", "-1", "99999999999Ti"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
