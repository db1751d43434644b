//! Runs work that needs the plugins' services and no front end.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use dsh_actors::{Context, Desk, NoConfig, Plugin, Row, Seam, seams::Credentials};

use parking_lot::Mutex;

use crate::{Harness, profile::Composition};

impl Harness {
    /// Boots the profile `base`, runs `work` as its front end, and stops. If the journal's row is
    /// restarted meanwhile, `work` is run again.
    pub fn drive<T: Send + 'static, F>(
        &self,
        work: impl Fn(Desk) -> F + Send + Sync + 'static,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let result = Arc::new(Mutex::new(None));
        let slot = result.clone();
        self.errand_in(Desk::needed_by, move |cx| {
            let (work, slot) = (work(Desk::new(cx)?), slot.clone());
            Ok(async move { work.await.map(|value| *slot.lock() = Some(value)) })
        })?;
        result.lock().take().context("dsh ended before the work had")
    }

    /// Boots the profile `base`, runs `errand` with one of its seams, and stops. Returns the exit code.
    pub fn errand<S: Seam, F>(&self, errand: impl Fn(S) -> F + Send + Sync + 'static) -> Result<u8>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.errand_in(Plugin::injects::<S>, move |cx| Ok(errand(cx.inject()?)))
    }

    /// As [`Self::errand`], for one that finds what it needs in its row's context.
    pub fn errand_in<F>(
        &self,
        needs: impl FnOnce(Plugin) -> Plugin,
        errand: impl Fn(&Context) -> Result<F> + Send + Sync + 'static,
    ) -> Result<u8>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.errand_on(self.compose("base")?, needs, errand)
    }

    /// As [`Self::errand_in`], with these rows.
    pub fn errand_on<F>(
        &self,
        composition: Composition,
        needs: impl FnOnce(Plugin) -> Plugin,
        errand: impl Fn(&Context) -> Result<F> + Send + Sync + 'static,
    ) -> Result<u8>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let plugin = Plugin::new("errand", move |_: NoConfig, cx| {
            let (work, kernel) = (errand(cx)?, cx.kernel.clone());
            let secrets = cx.inject::<Credentials>()?.secrets();
            let scope = cx.scope.clone();
            cx.spawn(async move {
                scope.settled().await;
                // An error may quote a server that quotes a key, and no journal is there to take it out.
                let secrets = secrets.await.unwrap_or_default();
                let hide = |error| anyhow!(secrets.redact(format!("{error:#}")));
                kernel.exit(work.await.map(|()| 0).map_err(hide));
            });
            Ok(())
        });
        let mut rows = composition.into_rows();
        // Another profile may be named, for its rows and not for its front end.
        rows.retain(|row| !row.plugin.essential);
        let plugin = needs(plugin).injects::<Credentials>().essential();
        rows.push(Row { id: "errand".into(), plugin, config: Default::default() });
        self.boot(rows)
    }
}
