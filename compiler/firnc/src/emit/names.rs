//! The names that users choose for the class and the entry point.

use firnc_base::{Error, Result, ensure, error, is_c_identifier};
use std::fmt;
use std::str::FromStr;

/// The words that C99 or C++20 reserves, less those that start with an underscore.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch \
    char char8_t char16_t char32_t class co_await co_return co_yield compl concept const \
    const_cast consteval constexpr constinit continue decltype default delete do double \
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires restrict return short signed sizeof static static_assert \
    static_cast struct switch template this thread_local throw true try typedef typeid typename \
    union unsigned using virtual void volatile wchar_t while xor xor_eq";

/// The name of a C++ class with its namespaces, such as `myns::Model`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassName {
    pub(super) namespaces: Vec<String>,
    pub(super) name: String,
}

impl ClassName {
    pub(super) fn with_suffix(&self, suffix: &str) -> Self {
        Self { name: format!("{}{suffix}", self.name), ..self.clone() }
    }

    /// A name for the entry point that no other class gets: `::` becomes `_`, and `_` becomes `_1`.
    pub fn entry_point(&self) -> String {
        format!("firnc_run_{}", self.to_string().replace('_', "_1").replace("::", "_"))
    }
}

impl FromStr for ClassName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.trim_prefix("::").split("::");
        let mut namespaces = parts.map(identifier).collect::<Result<Vec<_>>>()?;
        ensure!(namespaces[0] != "firnc", "the name `firnc` is taken by the header's own classes");
        let name = namespaces.pop().expect("splitting gives at least one part");
        Ok(Self { namespaces, name })
    }
}

impl fmt::Display for ClassName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.namespaces.iter().try_for_each(|namespace| write!(f, "{namespace}::"))?;
        f.write_str(&self.name)
    }
}

pub(crate) fn check_entry_point(name: &str) -> Result<String> {
    let is_taken = ["main", "memcpy", "memmove", "memset"].contains(&name);
    ensure!(!is_taken, "every program has a function `{name}` already");
    identifier(name)
}

fn identifier(text: &str) -> Result<String> {
    if !is_c_identifier(text) {
        return Err(error!("{text:?} is not an identifier")
            .help("use ASCII letters, digits and `_`, and do not start with a digit"));
    }
    ensure!(KEYWORDS.split(' ').all(|word| word != text), "`{text}` is a keyword of C or C++");
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_get_different_entry_points() {
        let entry = |class: &str| class.parse::<ClassName>().unwrap().entry_point();
        assert_eq!(entry("::myns::Model"), "firnc_run_myns_Model");
        assert_eq!(entry("a::b_c"), "firnc_run_a_b_1c");
        assert_eq!(entry("a_b::c"), "firnc_run_a_1b_c");
    }

    #[test]
    fn only_identifiers_are_taken() {
        for bad in ["", "a::", "a:b", "a::::b", "1a", "a b", "class", "a::int", "é", "firnc::A"] {
            assert!(bad.parse::<ClassName>().is_err(), "{bad:?} was taken");
        }
    }
}
