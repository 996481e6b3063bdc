//! Arithmetic on lists of dimensions.

/// How many elements apart the neighbours along each dimension are.
pub fn row_major_strides(dims: &[usize]) -> Vec<usize> {
    let mut strides = vec![1usize; dims.len()];
    for dim in (1..dims.len()).rev() {
        strides[dim - 1] = strides[dim].saturating_mul(dims[dim]);
    }
    strides
}

/// The entries of `items` at `positions`.
pub fn pick<T: Copy>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position]).collect()
}

/// The positions that put `keys` in order. Of a permutation, that is its inverse.
pub fn argsort(keys: &[usize]) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..keys.len());
    positions.sort_by_key(|&position| keys[position]);
    positions
}
