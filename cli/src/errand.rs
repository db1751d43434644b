//! Runs a command that needs the plugins' services and no front end.

use anyhow::{Result, anyhow};
use dsh_actors::{Context, NoConfig, Plugin, Row, Seam, seams::Credentials};

use crate::shell::Shell;

impl Shell {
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
        let mut rows = self.compose("base")?.into_rows();
        // Another profile may be named, for its rows and not for its front end.
        rows.retain(|row| !row.plugin.essential);
        let plugin = needs(plugin).injects::<Credentials>().essential();
        rows.push(Row { id: "errand".into(), plugin, config: Default::default() });
        self.boot(rows)
    }
}
