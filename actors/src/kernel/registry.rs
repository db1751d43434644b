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
    /// Each value is an `Entries<T>`, replaced whole on every change.
    points: DashMap<TypeId, Box<dyn Any + Send + Sync>>,
    /// The plugin and the type of every entry, by id.
    owners: DashMap<u64, (Arc<str>, &'static str)>,
    next_id: AtomicU64,
    /// How many changes to the tree of plugins the kernel has yet to finish.
    pub unsettled: watch::Sender<usize>,
    pub starts: AtomicU64,
    pub holds: Holds,
    pub missing_guard: Mutex<Option<String>>,
}

type Entries<T> = Arc<[Registered<T>]>;

/// An entry, and the scope that its code must be run in.
pub struct Registered<T> {
    id: u64,
    value: Arc<T>,
    pub scope: Scope,
}

impl<T> Clone for Registered<T> {
    fn clone(&self) -> Self {
        Self { id: self.id, value: self.value.clone(), scope: self.scope.clone() }
    }
}

impl<T> Registered<T> {
    /// Something that this entry gave, whose code belongs to the same scope.
    pub fn lend<U>(&self, value: Arc<U>) -> Registered<U> {
        Registered { id: self.id, value, scope: self.scope.clone() }
    }
}

impl<T> Deref for Registered<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl Registry {
    pub fn entries<T: Send + Sync + 'static>(&self) -> Entries<T> {
        let point = self.points.get(&TypeId::of::<T>());
        point.and_then(|entries| entries.downcast_ref::<Entries<T>>().cloned()).unwrap_or_default()
    }

    fn edit<T: Send + Sync + 'static>(&self, edit: impl FnOnce(&mut Vec<Registered<T>>)) {
        let mut point = self
            .points
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Box::new(Entries::<T>::default()));
        let Some(slot) = point.downcast_mut::<Entries<T>>() else { return };
        let mut entries = slot.to_vec();
        edit(&mut entries);
        let _dropped_unlocked = std::mem::replace(slot, entries.into());
        drop(point);
    }

    /// The types of what this plugin has registered.
    pub fn owned_by(&self, plugin: &str) -> Vec<&'static str> {
        let mut types: Vec<_> =
            self.owners.iter().filter(|entry| *entry.0 == *plugin).map(|entry| entry.1).collect();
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
        let registry = self.registry().clone();
        let id = registry.next_id.fetch_add(1, Ordering::Relaxed);
        registry.owners.insert(id, (self.name().clone(), std::any::type_name::<T>()));
        registry.edit(|entries| {
            let place = entries.partition_point(|entry| entry.scope.rank() <= self.rank());
            entries.insert(place, Registered { id, value: Arc::new(value), scope: self.clone() });
        });
        self.defer(async move {
            registry.edit::<T>(|entries| entries.retain(|entry| entry.id != id));
            registry.owners.remove(&id);
        });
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
