//! Where plugins leave things for each other: services, tools, hooks, prompt sections, providers.
//!
//! An entry's type is its extension point. Entries are ordered by their plugins' rows, not by when
//! they were added, so a restart never changes a prompt.

use std::{
    any::{Any, TypeId},
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Scope, kernel::holds::Holds};

#[derive(Default)]
pub(crate) struct Registry {
    points: DashMap<TypeId, Point>,
    next_id: AtomicU64,
    /// How many changes to the tree of plugins the kernel has yet to finish.
    pub unsettled: watch::Sender<usize>,
    pub starts: AtomicU64,
    pub holds: Holds,
    pub missing_guard: Mutex<Option<String>>,
}

type Entries<T> = Arc<[Registered<T>]>;

/// Entries are kept without their types, so that the code that adds and removes them is compiled once.
type Erased = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct Point {
    entries: Vec<Entry>,
    /// The same entries as an `Entries<T>`. The first reader after a change makes it.
    snapshot: Option<Erased>,
}

struct Entry {
    id: u64,
    type_name: &'static str,
    value: Erased,
    scope: Scope,
}

/// An entry, and the scope that its code must be run in.
pub struct Registered<T> {
    value: Arc<T>,
    pub scope: Scope,
}

impl<T> Clone for Registered<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), scope: self.scope.clone() }
    }
}

impl<T> Registered<T> {
    /// Something that this entry gave, whose code belongs to the same scope.
    pub fn lend<U>(&self, value: Arc<U>) -> Registered<U> {
        Registered { value, scope: self.scope.clone() }
    }
}

impl<T> Deref for Registered<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

fn typed<T: Send + Sync + 'static>(entries: &[Entry]) -> Erased {
    let mut typed = Vec::new();
    for Entry { value, scope, .. } in entries {
        if let Ok(value) = value.clone().downcast::<T>() {
            typed.push(Registered { value, scope: scope.clone() });
        }
    }
    let typed: Entries<T> = typed.into();
    Arc::new(typed)
}

impl Registry {
    pub fn entries<T: Send + Sync + 'static>(&self) -> Entries<T> {
        let snapshot = self.snapshot(TypeId::of::<T>(), typed::<T>);
        snapshot.and_then(|it| it.downcast_ref::<Entries<T>>().cloned()).unwrap_or_default()
    }

    fn snapshot(&self, point: TypeId, make: fn(&[Entry]) -> Erased) -> Option<Erased> {
        let mut point = self.points.get_mut(&point)?;
        let Point { entries, snapshot } = &mut *point;
        Some(snapshot.get_or_insert_with(|| make(entries)).clone())
    }

    fn insert(&self, point: TypeId, new: Entry) {
        let mut point = self.points.entry(point).or_default();
        let Point { entries, snapshot } = &mut *point;
        let place = entries.partition_point(|entry| entry.scope.rank() <= new.scope.rank());
        entries.insert(place, new);
        *snapshot = None;
    }

    /// The caller drops the entry, as its destructor may use the registry and so must not find it locked.
    fn remove(&self, point: TypeId, id: u64) -> Option<Entry> {
        let mut point = self.points.get_mut(&point)?;
        let Point { entries, snapshot } = &mut *point;
        let place = entries.iter().position(|entry| entry.id == id)?;
        *snapshot = None;
        Some(entries.remove(place))
    }

    /// The types of what this plugin has registered.
    pub fn owned_by(&self, plugin: &str) -> Vec<&'static str> {
        let mut types = Vec::new();
        for point in self.points.iter() {
            let own = point.entries.iter().filter(|entry| **entry.scope.name() == *plugin);
            types.extend(own.map(|entry| entry.type_name));
        }
        types.sort_unstable();
        types
    }
}

impl Scope {
    /// Adds an entry to the extension point `T` until this scope unwinds.
    pub fn register<T: Send + Sync + 'static>(&self, value: T) {
        if !self.wiring().is_copy {
            self.enter(value);
        }
    }

    pub(crate) fn enter<T: Send + Sync + 'static>(&self, value: T) {
        self.enter_erased(TypeId::of::<T>(), std::any::type_name::<T>(), Arc::new(value));
    }

    fn enter_erased(&self, point: TypeId, type_name: &'static str, value: Erased) {
        let registry = self.registry().clone();
        let id = registry.next_id.fetch_add(1, Ordering::Relaxed);
        registry.insert(point, Entry { id, type_name, value, scope: self.clone() });
        self.defer(async move { drop(registry.remove(point, id)) });
    }

    /// A snapshot of the extension point `T`. It is the same `Arc` until an entry comes or goes.
    pub fn registered<T: Send + Sync + 'static>(&self) -> Arc<[Registered<T>]> {
        self.registry().entries()
    }

    /// Spawns the rest of a start that has to wait. The tree is not settled until it is over, so
    /// it must not wait for [`Self::settled`] itself.
    pub fn starting(&self, rest: impl Future<Output = ()> + Send + 'static) {
        struct Change(watch::Sender<usize>);
        impl Drop for Change {
            fn drop(&mut self) {
                self.0.send_modify(|changes| *changes -= 1);
            }
        }
        let change = Change(self.registry().unsettled.clone());
        change.0.send_modify(|changes| *changes += 1);
        self.spawn(async move {
            let _change = change;
            rest.await;
        });
    }

    /// Waits until no plugin is starting, stopping or about to restart.
    pub async fn settled(&self) {
        self.registry().unsettled.subscribe().wait_for(|changes| *changes == 0).await.ok();
    }
}
