//! Names that C and linkers take.

pub fn is_c_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && underscored(name) == name
}

/// `text` with `_` for each character that an identifier cannot hold. It may start with a digit.
pub fn underscored(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
