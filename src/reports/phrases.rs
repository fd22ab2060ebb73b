//! The phrases that summaries are made of: numbers, counted labels and durations.

/// A run of ASCII digits and nothing else. One too large saturates, so that it is still seen.
pub fn number(text: &str) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.bytes().try_fold(0_u64, |value, byte| {
        byte.is_ascii_digit().then(|| value.saturating_mul(10).saturating_add(u64::from(byte - b'0')))
    })
}

/// Splits off the digits that `text` starts with.
pub fn leading_number(text: &str) -> Option<(u64, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (digits, rest) = text.split_at_checked(digits)?;
    Some((number(digits)?, rest))
}

/// `3 tests passed` as `(3, "tests passed")`.
pub fn counted(text: &str) -> Option<(u64, &str)> {
    let (count, rest) = leading_number(text)?;
    Some((count, rest.strip_prefix(' ')?))
}

/// A list such as `1 failed, 2 passed`, every item of which is a number and a label.
#[derive(Clone, Copy)]
pub struct CountList<'a> {
    text: &'a str,
    separator: &'static str,
}

impl<'a> CountList<'a> {
    pub fn parse(text: &'a str, separator: &'static str) -> Option<Self> {
        let mut items = text.split(separator);
        items.all(|item| counted(item).is_some()).then_some(Self { text, separator })
    }

    /// Whether any of `labels` is listed, even with a count of zero.
    pub fn has(self, labels: &[&str]) -> bool {
        self.items().any(|(_, label)| labels.contains(&label))
    }

    pub fn sum(self, labels: &[&str]) -> u64 {
        self.items().filter(|(_, label)| labels.contains(label)).fold(0, |sum, (count, _)| sum.saturating_add(count))
    }

    fn items(self) -> impl Iterator<Item = (u64, &'a str)> {
        self.text.split(self.separator).filter_map(counted)
    }
}

/// Whether `text` is like `0.012s`.
pub fn is_seconds(text: &str) -> bool {
    text.strip_suffix('s')
        .and_then(|value| value.split_once('.'))
        .is_some_and(|(whole, fraction)| number(whole).and(number(fraction)).is_some())
}

/// Whether trimmed `text` is part of a source excerpt: `> 4 | code`, `4: code` or `| ^`.
pub fn is_excerpt(text: &str) -> bool {
    let text = text.trim_start_matches(['>', ' ']);
    match leading_number(text) {
        Some((_, rest)) => rest.starts_with(':') || rest.trim_start().starts_with('|'),
        None => text.starts_with('|'),
    }
}

/// The title in a line such as `==== title ====`.
pub fn banner(line: &str, rule: char) -> Option<&str> {
    let inner = line.strip_prefix(rule)?.strip_suffix(rule)?;
    inner.trim_matches(rule).strip_prefix(' ')?.strip_suffix(' ')
}
