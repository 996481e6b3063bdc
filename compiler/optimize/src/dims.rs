//! How dimensions of size one, and reshapes, relate one list of dimensions to another.

use firnc_base::pick;

pub(crate) fn product(sizes: &[usize]) -> usize {
    sizes.iter().product()
}

/// Where each of `items` is in `list`, if all are there.
pub(crate) fn positions(items: &[usize], list: &[usize]) -> Option<Vec<usize>> {
    items.iter().map(|item| list.iter().position(|other| other == item)).collect()
}

/// The dimensions whose size is not one.
pub(crate) fn non_unit(sizes: &[usize]) -> Vec<usize> {
    (0..sizes.len()).filter(|&dim| sizes[dim] != 1).collect()
}

/// The sizes that are not one.
pub(crate) fn squeezed(sizes: &[usize]) -> Vec<usize> {
    pick(sizes, &non_unit(sizes))
}

/// Whether `dims` of an array of `sizes` are in order, but for those of size one.
pub(crate) fn keeps_order(dims: &[usize], sizes: &[usize]) -> bool {
    dims.iter().filter(|&&dim| sizes[dim] != 1).is_sorted()
}

/// Dimensions before and after a reshape that span the same elements.
pub(crate) struct Group {
    pub from: Vec<usize>,
    pub to: Vec<usize>,
}

/// Splits a reshape into the most groups. Dimensions of size one are in none.
pub(crate) fn reshape_groups(from: &[usize], to: &[usize]) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut targets = non_unit(to).into_iter();
    let mut group = Group { from: Vec::new(), to: Vec::new() };
    let (mut before, mut after) = (1, 1);
    for dim in non_unit(from) {
        group.from.push(dim);
        before *= from[dim];
        while after < before
            && let Some(target) = targets.next()
        {
            group.to.push(target);
            after *= to[target];
        }
        if before == after {
            let (from, to) = (std::mem::take(&mut group.from), std::mem::take(&mut group.to));
            groups.push(Group { from, to });
        }
    }
    groups
}

/// For each dimension after a reshape, the dimension before it that it is, if there is one.
pub(crate) fn preserved(from: &[usize], to: &[usize]) -> Vec<Option<usize>> {
    let mut sources = vec![None; to.len()];
    for group in reshape_groups(from, to) {
        if let ([source], [target]) = (&group.from[..], &group.to[..]) {
            sources[*target] = Some(*source);
        }
    }
    sources
}

/// For each dimension after a reshape, the dimensions that were merged into it, if it only merges.
pub(crate) fn merged(from: &[usize], to: &[usize]) -> Option<Vec<Vec<usize>>> {
    let mut sources = vec![Vec::new(); to.len()];
    for group in reshape_groups(from, to) {
        let [target] = group.to[..] else { return None };
        sources[target] = group.from;
    }
    Some(sources)
}
