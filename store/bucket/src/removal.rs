//! Removes runs from the bucket, and what a removal that was cut short has left.

use std::collections::HashSet;

use bytes::Bytes;
use dsh_events::SessionId;
use dsh_records::StoreError;

use crate::{
    Result,
    layout::{self, LOGS, RUNS},
    objects::{Condition, Facts},
    site::{Site, taken_first},
};

/// Removes a run, and returns how many bytes that frees. It fails if the run has a live holder.
///
/// A holder that was taken over from may wake at any time, and must find its next segment taken.
/// So each fence stays, as an empty object.
pub fn remove(site: &Site, id: &SessionId) -> Result<u64> {
    let Some(found) = site.run(id)? else { return Ok(0) };
    let (run, own) = (&found.run, site.writer()?);
    let mut fences = run.fences.clone();
    if let Some(holder) = &run.holder {
        site.check_silent(id, holder, found.facts.written, &own)?;
    }
    let log = site.log(&run.log);
    let end = log.length(run.segments)?;
    match log.append(end, &Bytes::new()) {
        Err(StoreError::Fenced) => return Err(taken_first(id, &own)),
        fenced => fenced?,
    }
    if run.holder.as_ref().is_some_and(|it| it.home != own.home) || end > run.segments {
        fences.extend([end.saturating_sub(1), end]);
    }
    let mut objects = objects_of(site, &run.log)?;
    let freed = found.facts.size + objects.iter().map(|it| it.size).sum::<u64>();
    for fence in objects
        .extract_if(.., |it| layout::number_in(&it.key).is_some_and(|it| fences.contains(&it)))
    {
        site.objects.put(&fence.key, Bytes::new(), Condition::None)?;
    }
    site.objects.delete_all([&*layout::run(id)])?;
    delete(site, &objects).map(|_| freed)
}

/// Empties the logs that no run names. A run exists before its log does, so no clock is needed.
pub fn collect_garbage(site: &Site) -> Result<u64> {
    let logs = site.objects.folders(LOGS)?;
    // A run that cannot be read may name any of them.
    let runs = site.runs(&site.objects.list(RUNS, None)?)?.into_values();
    let named = runs.map(|it| Ok(it?.run.log.clone())).collect::<Result<HashSet<String>>>()?;
    let mut freed = 0;
    for log in logs.iter().filter(|log| !named.contains(*log)) {
        let mut objects = objects_of(site, log)?;
        objects.retain(|it| it.size > 0);
        freed += delete(site, &objects)?;
    }
    Ok(freed)
}

fn objects_of(site: &Site, log: &str) -> Result<Vec<Facts>> {
    let mut objects = site.objects.list(&layout::log(log), None)?;
    objects.retain(|it| layout::is_of_a_log(&it.key));
    Ok(objects)
}

fn delete(site: &Site, objects: &[Facts]) -> Result<u64> {
    site.objects.delete_all(objects.iter().map(|it| &*it.key))?;
    Ok(objects.iter().map(|it| it.size).sum())
}
