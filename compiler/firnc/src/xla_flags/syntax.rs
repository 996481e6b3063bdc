//! The syntax of `XLA_FLAGS`. It needs nothing else of this crate, so that it can be fuzzed alone.

use firnc_base::{Result, bail};

/// Splits at white space. Quotes count only right after `=`, and `\` escapes only in double ones.
pub(super) fn split(text: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut chars = text.chars().peekable();
    while chars.peek().is_some() {
        let mut word = String::new();
        while let Some(c) = chars.next().filter(|c| !c.is_whitespace()) {
            let starts_value = c == '=' && !word.contains('=');
            word.push(c);
            let Some(quote) = chars.next_if(|&c| starts_value && "'\"".contains(c)) else {
                continue;
            };
            loop {
                match chars.next() {
                    Some(c) if c == quote => break,
                    Some('\\') if quote == '"' => word.extend(chars.next()),
                    Some(c) => word.push(c),
                    None => bail!("the quote in `{word}` is never closed"),
                }
            }
        }
        words.extend((!word.is_empty()).then_some(word));
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_count_only_after_the_equals_sign() {
        let words = split("--a='x \\y'  --b=\"x \\\"y\"\r\n--c=x'y --d --e=f='g").unwrap();
        assert_eq!(words, ["--a=x \\y", "--b=x \"y", "--c=x'y", "--d", "--e=f='g"]);
        assert_eq!(
            split("--a='x").unwrap_err().to_string(),
            "the quote in `--a=x` is never closed"
        );
    }
}
