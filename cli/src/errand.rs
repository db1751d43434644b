//! Runs a command that needs the plugins' services and no front end.

use anyhow::Result;
use dsh_actors::{NoConfig, Plugin, Row, Seam};

use crate::shell::Shell;

impl Shell {
    /// Boots the profile `base`, runs `errand` with one of its seams, and stops. Returns the exit code.
    pub fn errand<S: Seam, F>(&self, errand: impl Fn(S) -> F + Send + Sync + 'static) -> Result<u8>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let plugin = Plugin::new("errand", move |_: NoConfig, cx| {
            let (work, kernel) = (errand(cx.inject()?), cx.kernel.clone());
            cx.spawn(async move { kernel.exit(work.await.map(|()| 0)) });
            Ok(())
        });
        let mut rows = self.compose("base")?.into_rows();
        let plugin = plugin.injects::<S>().essential();
        rows.push(Row { id: "errand".into(), plugin, config: Default::default() });
        self.boot(rows)
    }
}
