//! State that nodes share through handles: variables, `TensorArray`s, stacks and the random state.
//!
//! HLO has no state, so a write only changes which item a handle stands for from then on.

use super::Importer;
use crate::item::{Item, ResourceId};
use firnc_base::{ElementType, Port, Result, Role, Shape, error};
use std::collections::BTreeMap;

/// The resources that have been written, with what they now hold. Control flow saves and restores
/// it, and compares it to see what a branch or a loop changes.
pub(super) type State<'a> = BTreeMap<ResourceId, Item<'a>>;

#[derive(Default)]
pub(super) struct Resources<'a> {
    all: Vec<Resource<'a>>,
    by_key: BTreeMap<Key<'a>, ResourceId>,
    state: State<'a>,
}

struct Resource<'a> {
    /// One without a key lasts no longer than the iteration that made it.
    key: Option<Key<'a>>,
    initial: Item<'a>,
    is_written: bool,
}

/// What names a resource that any node can find, and that the first to look for it makes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Variable(&'a str),
    Gradient(ResourceId, &'a str),
    RandomState,
}

fn random_state_shape() -> Shape {
    Shape::new(ElementType::U64, [2])
}

impl<'a> Importer<'a> {
    fn add(&self, key: Option<Key<'a>>, initial: Item<'a>) -> ResourceId {
        let mut resources = self.resources.borrow_mut();
        let id = ResourceId(resources.all.len());
        resources.all.push(Resource { key, initial, is_written: false });
        resources.by_key.extend(key.map(|key| (key, id)));
        id
    }

    fn find_or_add(&self, key: Key<'a>, initial: impl FnOnce() -> Item<'a>) -> ResourceId {
        let found = self.resources.borrow().by_key.get(&key).copied();
        found.unwrap_or_else(|| self.add(Some(key), initial()))
    }

    pub(crate) fn new_resource(&self, initial: Item<'a>) -> ResourceId {
        self.add(None, initial)
    }

    pub(crate) fn variable(&self, name: &'a str, initial: impl FnOnce() -> Item<'a>) -> ResourceId {
        self.find_or_add(Key::Variable(name), initial)
    }

    /// The `TensorArray` in which one backward pass sums the gradients of another.
    pub(crate) fn gradient(&self, of: ResourceId, pass: &'a str, zeros: Item<'a>) -> ResourceId {
        self.find_or_add(Key::Gradient(of, pass), || zeros)
    }

    pub(crate) fn is_gradient(&self, id: ResourceId) -> bool {
        matches!(self.resources.borrow().all[id.0].key, Some(Key::Gradient(..)))
    }

    /// It becomes the model's last argument when it is first asked for.
    pub(crate) fn random_state(&self) -> ResourceId {
        self.find_or_add(Key::RandomState, || self.tracer.parameter(random_state_shape()).into())
    }

    pub(crate) fn random_state_port(&self) -> Option<(ResourceId, Port)> {
        let id = *self.resources.borrow().by_key.get(&Key::RandomState)?;
        let (source, shape) = ("random state".to_owned(), random_state_shape());
        Some((id, Port { name: None, source, shape, role: Role::RandomState }))
    }

    pub(crate) fn read(&self, id: ResourceId) -> Item<'a> {
        self.read_in(&self.resources.borrow().state, id)
    }

    pub(super) fn read_in(&self, state: &State<'a>, id: ResourceId) -> Item<'a> {
        state.get(&id).unwrap_or(&self.resources.borrow().all[id.0].initial).clone()
    }

    pub(crate) fn write(&self, id: ResourceId, item: Item<'a>) -> Result<()> {
        let Resources { all, state, .. } = &mut *self.resources.borrow_mut();
        let resource = &mut all[id.0];
        if let (Some(Key::Variable(name)), Item::Tensor(saved)) = (resource.key, &resource.initial)
            && saved.is_constant()
        {
            let error = error!("it writes variable `{name}`, which is frozen as a constant");
            return Err(error.help("name it in `--variables_to_feed` or in the config"));
        }
        resource.is_written = true;
        state.insert(id, item);
        Ok(())
    }

    /// Whether any node writes the resource, even one that may not run.
    pub(crate) fn is_written(&self, id: ResourceId) -> bool {
        self.resources.borrow().all[id.0].is_written
    }

    pub(super) fn state(&self) -> State<'a> {
        self.resources.borrow().state.clone()
    }

    pub(super) fn set_state(&self, state: State<'a>) {
        self.resources.borrow_mut().state = state;
    }

    /// Runs `body` from `state`, and gives what it changes of the resources that outlast it.
    pub(super) fn changes<T>(
        &self,
        state: &State<'a>,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<(T, State<'a>)> {
        self.set_state(state.clone());
        let first_local = self.resources.borrow().all.len();
        let result = body()?;
        let mut changed = self.state();
        changed.retain(|&id, item| {
            let outlasts = id.0 < first_local || self.resources.borrow().all[id.0].key.is_some();
            outlasts && *item != self.read_in(state, id)
        });
        Ok((result, changed))
    }
}
