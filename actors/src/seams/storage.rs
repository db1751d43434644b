//! The store that holds the sessions, for the rows and commands that read or copy them.

use std::sync::Arc;

use anyhow::Result;
use dsh_records::Store;

use crate::{Launch, Stopped, blocking::off_thread, seam};

seam! {
    /// The store in which the row `journal` keeps sessions and their images.
    pub Storage: StorageProvider = "storage" {
        fn store() -> Result<Store, Stopped>;
    }
}

/// What a provider of the seam [offers](crate::Plugin::offers), so that a command which only reads need start no row.
pub struct OpenStore(pub Arc<dyn Fn(&Launch) -> Store + Send + Sync>);

impl Storage {
    /// Runs `work` off the actors' thread.
    pub fn with<T, W>(&self, work: W) -> impl Future<Output = Result<T>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(Store) -> Result<T> + Send + 'static,
    {
        let store = self.store();
        async move {
            let store = store.await?;
            off_thread(move || work(store)).await?
        }
    }
}
