//! Keeps a reload out of the middle of a piece of work.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::sync::watch;

use crate::Scope;

/// How long new work waits for other work to end, so that a steady flow of it cannot put a reload off for ever.
const GIVING_WAY: Duration = Duration::from_millis(250);

pub(crate) type Holds = watch::Sender<Traffic>;

#[derive(Default)]
pub(crate) struct Traffic {
    /// Each piece of work under way has a count of its holds, and one of its asides.
    work: HashMap<Arc<str>, [usize; 2]>,
    pub reload: Reload,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Reload {
    #[default]
    None,
    /// Work may begin for as long as some other work is in the reload's way.
    Waiting,
    UnderWay,
}

impl Traffic {
    pub fn is_clear(&self) -> bool {
        self.work.values().all(|[_, asides]| *asides > 0)
    }

    fn is_open(&self) -> bool {
        self.reload == Reload::None || self.reload == Reload::Waiting && !self.is_clear()
    }
}

struct Count {
    holds: Holds,
    work: Arc<str>,
    place: usize,
}

impl Count {
    fn new(holds: &Holds, work: &str, place: usize) -> Self {
        let count = Self { holds: holds.clone(), work: work.into(), place };
        count.add(1);
        count
    }

    fn add(&self, change: isize) {
        self.holds.send_if_modified(|traffic| {
            let counts = traffic.work.entry(self.work.clone()).or_default();
            counts[self.place] = counts[self.place].saturating_add_signed(change);
            if *counts == [0, 0] {
                traffic.work.remove(&self.work);
            }
            traffic.reload != Reload::None
        });
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        self.add(-1);
    }
}

/// A reload waits for as long as a hold exists.
pub struct Hold(#[expect(dead_code, reason = "it acts by being dropped")] Count);

/// For as long as an aside exists, the [`Hold`] of the same work does not keep a reload waiting.
pub struct Aside(#[expect(dead_code, reason = "it acts by being dropped")] Count);

impl Scope {
    /// Waits for a reload that can go ahead, and then holds off the next. `work` is any name.
    pub async fn hold(&self, work: &str) -> Hold {
        let holds = &self.registry().holds;
        if holds.borrow().reload != Reload::None {
            let mut traffic = holds.subscribe();
            tokio::time::timeout(GIVING_WAY, traffic.wait_for(|it| it.reload == Reload::None))
                .await
                .ok();
            traffic.wait_for(Traffic::is_open).await.ok();
        }
        Hold(Count::new(holds, work, 0))
    }

    /// Lets a reload go ahead during a wait that may be long, and that can be begun again afterwards.
    pub fn stand_aside(&self, work: &str) -> Aside {
        Aside(Count::new(&self.registry().holds, work, 1))
    }
}
