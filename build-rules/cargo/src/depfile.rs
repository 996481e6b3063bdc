//! Reads the dependency files that firnc writes.

/// After the first line, each input has a line of its own that ends in a colon.
pub(crate) fn inputs(depfile: &str) -> impl Iterator<Item = String> {
    let names = depfile.lines().skip(1).filter_map(|line| line.strip_suffix(':'));
    names.map(|name| {
        name.replace("\\:", ":").replace("\\ ", " ").replace("\\#", "#").replace("$$", "$")
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_are_undone() {
        let inputs = super::inputs("a.o: g.pb $$a\\ \\#b\\:\ng.pb:\n$$a\\ \\#b\\::\n");
        assert_eq!(Vec::from_iter(inputs), ["g.pb", "$a #b:"]);
    }
}
