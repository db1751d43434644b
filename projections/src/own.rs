//! The folds that plugins add to a session's state.

use std::{any::Any, collections::BTreeMap, fmt};

use dsh_events::{Json, Seq, SessionEvent};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};

use crate::Projection;

/// A plugin's fold. It is saved with the session's checkpoints.
pub trait OwnFold:
    Projection + Clone + Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// Change it whenever the fold changes, as in `word-count/2`, so that older checkpoints are not used.
    const NAME: &str;
}

trait Attached: Any + Send + Sync {
    fn take(&mut self, event: &SessionEvent);
    fn copy(&self) -> Box<dyn Attached>;
    fn save(&self) -> Option<Json>;
}

impl<F: OwnFold> Attached for F {
    fn take(&mut self, event: &SessionEvent) {
        self.apply(event);
    }

    fn copy(&self) -> Box<dyn Attached> {
        Box::new(self.clone())
    }

    fn save(&self) -> Option<Json> {
        Json::new(self).ok()
    }
}

/// Each fold is kept by its name, together with the first event that it has not taken in.
#[derive(Default)]
pub struct OwnFolds {
    attached: BTreeMap<&'static str, (Box<dyn Attached>, Seq)>,
    /// These came from a checkpoint. Each stands still until its plugin asks for it.
    stored: BTreeMap<String, (Json, Seq)>,
}

impl OwnFolds {
    pub fn attached<F: OwnFold>(&self) -> Option<&F> {
        (&*self.attached.get(F::NAME)?.0 as &dyn Any).downcast_ref()
    }

    /// Where to go on from; `None` if it is attached already.
    pub fn stored<F: OwnFold>(&self) -> Option<(F, Seq)> {
        let saved =
            || self.stored.get(F::NAME).and_then(|(it, next)| Some((it.parse().ok()?, *next)));
        self.attached::<F>().is_none().then(|| saved().unwrap_or_default())
    }

    pub fn attach<F: OwnFold>(&mut self, fold: F, next: Seq) {
        self.stored.remove(F::NAME);
        self.attached.insert(F::NAME, (Box::new(fold), next));
    }
}

impl Projection for OwnFolds {
    fn apply(&mut self, event: &SessionEvent) {
        for (fold, next) in self.attached.values_mut() {
            fold.take(event);
            *next = event.seq + 1;
        }
    }
}

impl Clone for OwnFolds {
    fn clone(&self) -> Self {
        let attached = self.attached.iter().map(|(name, (it, next))| (*name, (it.copy(), *next)));
        Self { attached: attached.collect(), stored: self.stored.clone() }
    }
}

/// Whether a plugin has asked for its fold says nothing about the session.
impl PartialEq for OwnFolds {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for OwnFolds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.attached.keys()).entries(self.stored.keys()).finish()
    }
}

impl Serialize for OwnFolds {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let attached = self.attached.iter();
        let saved =
            attached.filter_map(|(name, (it, next))| Some((name.to_string(), (it.save()?, *next))));
        to.collect_map(self.stored.clone().into_iter().chain(saved))
    }
}

impl<'de> Deserialize<'de> for OwnFolds {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self { stored: Deserialize::deserialize(from)?, ..Self::default() })
    }
}
