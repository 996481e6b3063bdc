//! A transpose or a reshape, as something that can be taken off a value and put on another.

use crate::dims::preserved;
use crate::graph::Graph;
use crate::inspect::Inspect;
use firnc_base::argsort;
use firnc_hlo::{Computation, Op, Value};

pub(crate) struct View {
    pub source: Value,
    /// None for a reshape.
    pub permutation: Option<Vec<usize>>,
    /// For each dimension of the view, the dimension of the source that it is, if there is one.
    sources: Vec<Option<usize>>,
}

impl View {
    pub(crate) fn of(computation: &Computation, value: Value) -> Option<Self> {
        let source = *computation.operands(value).first()?;
        let (permutation, sources) = match computation.op(value) {
            Op::Transpose { permutation } => {
                (Some(permutation.clone()), permutation.iter().copied().map(Some).collect())
            }
            Op::Reshape { dims } => (None, preserved(&computation.dims(source), dims)),
            _ => return None,
        };
        Some(Self { source, permutation, sources })
    }

    pub(crate) fn source_dim(&self, dim: usize) -> Option<usize> {
        self.sources[dim]
    }

    /// Restates a setting for each dimension of the view as one for each dimension of the source.
    /// It fails if a dimension that the source lacks has a setting other than `neutral(size)`.
    pub(crate) fn restate<T: Clone + PartialEq>(
        &self,
        graph: &Graph,
        value: Value,
        settings: &[T],
        neutral: impl Fn(usize) -> T,
    ) -> Option<Vec<T>> {
        let mut restated: Vec<_> = graph.dims(self.source).into_iter().map(&neutral).collect();
        for (dim, (setting, size)) in settings.iter().zip(graph.dims(value)).enumerate() {
            if *setting != neutral(size) {
                restated[self.source_dim(dim)?] = setting.clone();
            }
        }
        Some(restated)
    }

    /// Views `x`, which is laid out like the source, as an array of `dims`.
    pub(crate) fn apply(&self, graph: &mut Graph, x: Value, dims: &[usize]) -> Value {
        match &self.permutation {
            Some(permutation) => graph.transpose(x, permutation),
            None => graph.reshape(x, dims),
        }
    }

    /// Lays `x` out like the source, as an array of `dims`.
    pub(crate) fn undo(&self, graph: &mut Graph, x: Value, dims: &[usize]) -> Value {
        match &self.permutation {
            Some(permutation) => graph.transpose(x, &argsort(permutation)),
            None => graph.reshape(x, dims),
        }
    }
}
