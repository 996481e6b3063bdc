//! Reads the dependency files that firnc writes.

/// The prerequisites on the first line.
pub(crate) fn inputs(depfile: &str) -> Vec<String> {
    // No path has a NUL, so it can stand for a space that is part of a name.
    let rule = depfile.lines().next().unwrap_or_default().replace("\\ ", "\0");
    let names = rule.split_once(": ").unwrap_or_default().1.split(' ');
    Vec::from_iter(names.map(|name| {
        name.replace("\\:", ":").replace('\0', " ").replace("\\#", "#").replace("$$", "$")
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_are_undone() {
        let inputs = super::inputs("a\\:\\ b.o: g.pb $$a\\ \\#b\\: x=1\ng.pb:\n");
        assert_eq!(inputs, ["g.pb", "$a #b:", "x=1"]);
    }
}
