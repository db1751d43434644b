//! A home's copy of a tree in the bucket, and how it catches up with the log.
//!
//! Beside its journal is the file `segments`: the log's name, then the header of each segment that
//! the journal has. The journal's later records have not been sent. That file may lag or be lost,
//! since records are compared before any is added.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use dsh_events::{Member, Seq, SessionId};
use dsh_records::{
    Append, At, Reader, StoreError, Writer,
    provider::{ClaimProvider, TreeProvider},
};
use dsh_store::{KEPT_IN, paths_in};

use crate::{Result, layout::Run, segment::Header, site::Site};

const SEGMENTS: &str = "segments";
const PULL_LOCK: &str = "lock.bucket";
const ASIDE: &str = "aside-";

#[derive(Clone)]
pub struct Copy {
    pub site: Arc<Site>,
    pub id: SessionId,
    pub tree: Arc<dyn TreeProvider>,
    folder: PathBuf,
}

#[derive(Default)]
pub struct Level {
    /// The headers of all the log's segments.
    pub headers: Vec<Arc<Header>>,
    /// The records that the journal has and the log lacks.
    pub unsent: Vec<Append>,
}

impl Copy {
    pub fn of(site: &Arc<Site>, id: &SessionId, tree: Arc<dyn TreeProvider>) -> Self {
        let folder = tree.folder().unwrap_or(Path::new("")).into();
        Self { site: site.clone(), id: id.clone(), tree, folder }
    }

    pub fn find(site: &Arc<Site>, id: &SessionId) -> Option<Self> {
        site.disk.provider().tree(id).map(|tree| Self::of(site, id, tree))
    }

    pub fn find_or_make(site: &Arc<Site>, id: &SessionId) -> Result<Self> {
        let make = || site.disk.provider().create(id, false).map(|tree| Self::of(site, id, tree));
        // Another process may make it first.
        Self::find(site, id).map_or_else(|| make().or_else(|it| Self::find(site, id).ok_or(it)), Ok)
    }

    /// Whoever claims the tree takes this first, so that a reader who is catching up is waited for,
    /// and is not mistaken for a writer.
    pub fn lock(&self) -> Result<File> {
        let path = self.folder.join(PULL_LOCK);
        let file = File::create(&path).at(&path)?;
        file.lock().at(&path).map(|()| file)
    }

    /// Marks the copy as kept in this store, so that nothing is added to it without the bucket.
    pub fn mark(&self) -> Result<()> {
        let path = self.folder.join(KEPT_IN);
        if !path.exists() {
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder).at(&path)?;
            draft.write_all(self.site.address.as_bytes()).at(&path)?;
            draft.persist(&path).map_err(|it| it.error).at(&path)?;
        }
        Ok(())
    }

    /// A number that changes when the copy gains segments.
    pub fn stamp(&self) -> u64 {
        fs::metadata(self.folder.join(SEGMENTS)).map_or(0, |file| file.len())
    }

    /// The log's name with the headers that are sound, and whether those are all.
    fn noted(&self) -> (String, Vec<Arc<Header>>, bool) {
        let text = fs::read_to_string(self.folder.join(SEGMENTS)).unwrap_or_default();
        let mut lines = text.lines();
        let (log, count) = (lines.next().unwrap_or_default(), lines.clone().count());
        let header = |(line, number): (&str, u64)| {
            serde_json::from_str::<Header>(line).ok().filter(|it| it.number == number).map(Arc::new)
        };
        let headers: Vec<_> = lines.zip(0..).map_while(header).collect();
        let is_whole = headers.len() == count && text.ends_with('\n');
        (log.into(), headers, is_whole)
    }

    /// Lets this process find the blobs that its events name.
    pub fn learn_blobs(&self) {
        let (log, headers, _) = self.noted();
        self.site.catalogue.learn(&log, &headers);
    }

    /// Adds headers to the file `segments`, which starts afresh with the log's first.
    pub fn note(&self, log: &str, headers: &[Arc<Header>]) -> Result<()> {
        let is_start = headers.first().is_some_and(|it| it.number == 0);
        let mut text = if is_start { format!("{log}\n") } else { String::new() };
        text.extend(
            headers.iter().flat_map(|it| serde_json::to_string(it).map(|line| line + "\n")),
        );
        let path = self.folder.join(SEGMENTS);
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(is_start)
            .append(!is_start)
            .open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).at(&path)
    }

    /// The journal's records after this one. `None` if it does not have that, or is damaged.
    pub fn records_after(&self, last: Option<(Member, Seq)>) -> Result<Option<Vec<Append>>> {
        if !self.tree.has_records() {
            return Ok(last.is_none().then(Vec::new));
        }
        let read = || {
            let (records, loss) = self.tree.read(&|| false)?;
            let (root, mut later) = (Reader::root(&self.id, records, loss), Vec::new());
            let mut runs = root.runs()?;
            if let Some((member, seq)) = last {
                let place = runs.iter().position(|it| it.0 == member && it.1.contains(&seq));
                let Some(place) = place else { return Ok(None) };
                if root.relative(member)?.get(seq)?.is_none() {
                    return Ok(None);
                }
                runs.drain(..place);
                runs[0].1.start = seq + 1;
            }
            for (member, run) in runs {
                let link = root.link(member)?;
                root.relative(member)?.scan(run, |seq, record| {
                    let link = link.filter(|link| link.start == seq);
                    later.push(Append { member, seq, record: record.into(), link });
                    Ok::<_, StoreError>(())
                })?;
            }
            Ok(root.loss().is_none().then_some(later))
        };
        match read() {
            Err(StoreError::Damaged { .. }) => Ok(None),
            read => read,
        }
    }

    /// Gives the journal all that the log has. The caller has the tree's lock.
    pub fn pull(&self, right: &dyn ClaimProvider, run: &Run) -> Result<Level> {
        let (log, (name, mut headers, is_whole)) = (self.site.log(&run.log), self.noted());
        if name != run.log && self.leave_log()? {
            return self.pull(right, run);
        }
        let known = headers.len();
        let length = log.length(run.segments.max(known as u64))?;
        let (segments, mut due) = (log.read(known as u64..length)?, Vec::new());
        let own = self.records_after(headers.last().and_then(|it| it.last))?;
        for segment in segments {
            headers.push(segment.header.into());
            due.extend(segment.records);
        }
        let Some(mut unsent) = own.filter(|own| own.iter().zip(&due).all(|(a, b)| a == b)) else {
            self.start_over(length)?;
            return self.pull(right, run);
        };
        let shared = unsent.len().min(due.len());
        unsent.drain(..shared);
        if length > 0 {
            self.mark()?;
        }
        if due.len() > shared {
            let journal =
                if self.tree.has_records() { right.open_journal() } else { right.create_journal() };
            let writer = Writer::new(&self.id, journal?)?;
            // Through the write-ahead log, a long run would be written twice.
            match due.len() > 1000 {
                true => writer.load(&due[shared..])?,
                false => writer.append(&due[shared..], true)?,
            }
            writer.tidy()?;
        }
        let fresh = &headers[if is_whole { known } else { 0 }..];
        if !fresh.is_empty() {
            self.note(&run.log, fresh)?;
        }
        self.site.catalogue.learn(&run.log, &headers);
        Ok(Level { headers, unsent })
    }

    /// Sets aside a journal that is damaged, or has gone another way than the log. What it alone
    /// has was never secured, so nothing was done on the strength of it.
    fn start_over(&self, segments: u64) -> Result<()> {
        let id = &self.id;
        if segments == 0 {
            let detail = format!(
                "it cannot be sent to a store before \"dsh resume {id}\" or a fork has mended it"
            );
            return Err(StoreError::Damaged { id: id.clone(), detail });
        } else if self.tree.kept_in().is_none() {
            return Err(self.site.objects.unfit(format!(
                "its session {id} is another than the {id} of this home. Fork or remove the home's without --store, or use another DSH_HOME"
            )));
        }
        self.set_aside()
    }

    /// Sets aside a copy whose run has been removed, and says whether it had a log. Others may have
    /// gone on after its last event, so to go on from there could run their commands again.
    pub fn leave_log(&self) -> Result<bool> {
        if self.noted().0.is_empty() {
            return Ok(false);
        }
        self.set_aside().map(|()| true)
    }

    fn set_aside(&self) -> Result<()> {
        let aside = tempfile::Builder::new()
            .prefix(ASIDE)
            .tempdir_in(&self.folder)
            .at(&self.folder)?
            .keep();
        for path in paths_in(&self.folder) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !["lock", ASIDE, KEPT_IN].iter().any(|kept| name.starts_with(kept)) {
                fs::rename(&path, aside.join(&*name)).at(&path)?;
            }
        }
        Ok(())
    }
}
