//! The row `snapshots-worker`: scans and writes this machine's folders for a dsh elsewhere.

use std::{collections::HashMap, ffi::OsStr, future::ready, path::PathBuf, sync::Arc};

use anyhow::Result;
use dsh_actors::{Context, NoConfig, Plugin, remote::Service, tool::ToolError};
use dsh_store::{Naming, Pack};
use parking_lot::Mutex;

use super::*;
use crate::{
    Difference, Files, History, listing,
    scan::{Purpose, Scanner},
    watch::NamedFile,
};

struct Shelf {
    archive: Archive,
    /// What was sent here.
    received: Pack,
    scanners: HashMap<PathBuf, Scanner>,
}

pub fn plugin() -> Plugin {
    Plugin::new("snapshots-worker", start)
}

fn start(_: NoConfig, cx: &Context) -> Result<()> {
    let user_home = cx.launch.user_home.clone();
    cx.serve(move |file: NamedFile| ready(Ok(file.locate(user_home.as_deref()))));
    cx.serve(|PlaceInRepository { workspace }| ready(Ok(place_in_repository(&workspace))));
    let archive = Archive::new(&cx.launch.home, Config::default());
    let shelf = Shelf { received: archive.blobs.draft(), archive, scanners: HashMap::new() };
    let shelf = Arc::new(Mutex::new(shelf));
    serve(cx, &shelf, Shelf::scan);
    serve(cx, &shelf, Shelf::lacks);
    serve(cx, &shelf, Shelf::restore);
    serve(cx, &shelf, |shelf, Ignores { site, path }| Ok(shelf.scanner(site).ignores(&path)));
    serve(cx, &shelf, |shelf, Fetch { blobs }| shelf.archive.batch(&blobs));
    serve(cx, &shelf, |shelf, WrittenSince { site, time }| {
        shelf.configure(site.config);
        let paths =
            Scanner::new(&shelf.archive, &site.workspace, Purpose::Compare).written_since(time)?;
        Ok(paths.into_iter().map(Into::into).collect())
    });
    serve(cx, &shelf, |shelf, Put { contents }| {
        let _lease = shelf.archive.blobs.lease()?;
        contents
            .iter()
            .try_for_each(|(hash, it)| shelf.received.add(hash.naming(), &it.0).map(drop))?;
        Ok(shelf.received.commit()?)
    });
    serve(cx, &shelf, |shelf, Materialise { tree, head, source, into }| {
        let files = Files { tree, whole: tree, repositories: None, head, caveat: None };
        let copy = shelf.archive.materialise(&files, &source, &into, History::Copied)?;
        Ok((copy.workspace, copy.notes, copy.left_out.into_iter().map(Into::into).collect()))
    });
    Ok(())
}

fn serve<S: Service>(
    cx: &Context,
    shelf: &Arc<Mutex<Shelf>>,
    answer: fn(&mut Shelf, S) -> Result<S::Answer>,
) {
    let shelf = shelf.clone();
    cx.serve(move |request: S| {
        let shelf = shelf.clone();
        let work = tokio::task::spawn_blocking(move || answer(&mut shelf.lock(), request));
        async { work.await.map_err(anyhow::Error::from)?.map_err(ToolError::from) }
    });
}

impl Shelf {
    fn configure(&mut self, config: Config) {
        if std::mem::replace(&mut self.archive.config, config) != config {
            self.scanners.clear();
        }
    }

    fn scanner(&mut self, Site { workspace, config }: Site) -> &mut Scanner {
        self.configure(config);
        self.scanners
            .entry(workspace)
            .or_insert_with_key(|path| Scanner::new(&self.archive, path, Purpose::Serve))
    }

    fn scan(
        &mut self,
        Scan { site, pins, wanted, known }: Scan,
    ) -> Result<<Scan as Service>::Answer> {
        let scanner = self.scanner(site);
        scanner.pin(pins);
        scanner.want(wanted);
        let (view, _lease) = scanner.scan()?;
        let (tops, mut novel) = ([view.tree, view.whole], Vec::new());
        let known = known.filter(|known| known.iter().all(|tree| scanner.has(tree)));
        for (old, new) in known.into_iter().flatten().zip(tops).filter(|(old, new)| old != new) {
            self.archive.novel(Some(old), new, &mut novel)?;
        }
        novel.sort_unstable();
        novel.dedup();
        Ok((tops, view.head, self.archive.batch(&novel)?))
    }

    fn lacks(&mut self, Lacks { site, mut blobs }: Lacks) -> Result<Vec<Hash>> {
        // The scan fails if the workspace is gone, and then every blob is lacking.
        self.scanner(site).scan().ok();
        blobs.retain(|blob| {
            !self.received.has(blob) && !self.scanners.values().any(|it| it.has(blob))
        });
        Ok(blobs)
    }

    fn restore(&mut self, Restore { folder, differences }: Restore) -> Result<Vec<String>> {
        let decode = |(path, sides): (OsString, Content)| {
            let listing = listing::decode(Naming::Blake3, &sides.0, 0)?;
            let [before, after] = SIDES.map(|name| listing.get(OsStr::new(name)).copied());
            Ok(Difference { path: path.into(), before, after })
        };
        let differences: Vec<_> = differences.into_iter().map(decode).collect::<Result<_>>()?;
        self.archive.restore(&folder, &differences)
    }
}
