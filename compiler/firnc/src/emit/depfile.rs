//! Dependency files, in the part of Make's syntax that Ninja and CMake also read.

use firnc_base::{Result, error};
use std::path::Path;

/// Each input also gets an empty rule, so that Make carries on when one has been deleted.
pub(crate) fn rule<'a>(
    outputs: impl Iterator<Item = &'a Path>,
    inputs: impl Iterator<Item = &'a Path>,
) -> Result<String> {
    let outputs = outputs.map(escape).collect::<Result<Vec<_>>>()?;
    let mut inputs = inputs.map(escape).collect::<Result<Vec<_>>>()?;
    // Make takes a name with `=` for an assignment if it is a target or the first prerequisite.
    inputs.sort_by_key(|input| input.contains('='));
    let plain = inputs.iter().filter(|input| !input.contains('='));
    let empty_rules = String::from_iter(plain.map(|input| format!("{input}:\n")));
    Ok(format!("{}: {}\n{empty_rules}", outputs.join(" "), inputs.join(" ")))
}

fn escape(path: &Path) -> Result<String> {
    // Make would take what follows a semicolon as a command, and Ninja knows no escape for one.
    let has_no_escape = |c: char| c.is_control() || ";|".contains(c);
    let text = path.to_str().filter(|text| !text.contains(has_no_escape));
    let text = text.ok_or_else(|| error!("a depfile cannot name {path:?}").help("rename it"))?;
    Ok(text.replace('$', "$$").replace('#', "\\#").replace(' ', "\\ ").replace(':', "\\:"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule_for(input: &str) -> Result<String> {
        rule(["a.h", "a.o"].map(Path::new).into_iter(), [Path::new(input)].into_iter())
    }

    #[test]
    fn names_stay_names() {
        let rule = rule_for("my $(x) #1:2").unwrap();
        assert_eq!(rule, "a.h a.o: my\\ $$(x)\\ \\#1\\:2\nmy\\ $$(x)\\ \\#1\\:2:\n");
        assert!(rule_for("a\n\trm b").is_err());
        assert!(rule_for("a;rm b").is_err());
    }

    #[test]
    fn no_name_becomes_an_assignment() {
        let inputs = ["lr=1/g.pb", "z"].map(Path::new).into_iter();
        let rule = rule([Path::new("a.o")].into_iter(), inputs).unwrap();
        assert_eq!(rule, "a.o: z lr=1/g.pb\nz:\n");
    }
}
