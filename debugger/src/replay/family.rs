//! The subagents below a session: how each stands, and what each has cost.

use anyhow::Result;
use dsh_events::{Member, Record, Seq, SubagentStatus};
use dsh_projections::{
    Family, Projection, Spend, Tone, TrajectoryRow, UsageTotals, tokens_and_cost,
};
use dsh_store::{Holder, Reader, Tree};

/// The rows that end a replay; none for a session without subagents.
pub fn rows(tree: &Tree, reader: &Reader) -> Result<Vec<TrajectoryRow>> {
    let mut family = Family::default();
    catch_up(reader, &mut family, &mut reader.start())?;
    if family.children.is_empty() {
        return Ok(Vec::new());
    }
    let mut total = dsh_journal::load(tree, reader)?.usage.session;
    let mut walk =
        Walk { seq: reader.end()? - 1, is_live: tree.holder() == Holder::Live, rows: Vec::new() };
    total += walk.below(reader, &family, 1)?;
    let detail = format!("{} · with this session, {}", walk.rows.len(), tokens_and_cost(&total));
    let heading = walk.row(0, Tone::Turn, "subagents".into(), detail);
    Ok([heading].into_iter().chain(walk.rows).collect())
}

/// Folds in what the session says of its subagents from `next` on, and passes over the rest unparsed.
fn catch_up(reader: &Reader, family: &mut Family, next: &mut Seq) -> Result<()> {
    reader.scan(*next..Seq::MAX, |seq, record| {
        let record = Record::decode(record)?;
        if record.kind.starts_with("subagent/") {
            family.apply(&record.parse()?);
        }
        *next = seq + 1;
        Ok(())
    })
}

struct Walk {
    seq: Seq,
    is_live: bool,
    rows: Vec<TrajectoryRow>,
}

impl Walk {
    fn row(&self, depth: u8, tone: Tone, label: String, detail: String) -> TrajectoryRow {
        TrajectoryRow { seq: self.seq, depth, tone, label, detail, body: String::new() }
    }

    fn below(&mut self, parent: &Reader, family: &Family, depth: u8) -> Result<Spend> {
        let mut total = Spend::default();
        for (member, child) in &family.children {
            let reader = parent.relative(*member)?;
            let (mut usage, mut own) = (UsageTotals::default(), Family::default());
            dsh_journal::scan(&reader, reader.start()..Seq::MAX, |event, _| {
                usage.apply(&event);
                own.apply(&event);
                Ok(())
            })?;
            let (tone, status) = match child.status {
                SubagentStatus::Running if !self.is_live => (Tone::Warning, "interrupted".into()),
                status @ SubagentStatus::Failed => (Tone::Failure, status.to_string()),
                status => (Tone::Call, status.to_string()),
            };
            let detail =
                format!("{status} · {} · {}", tokens_and_cost(&usage.session), child.label);
            self.rows.push(self.row(depth, tone, reader.id().to_string(), detail));
            total += usage.session;
            total += self.below(&reader, &own, depth.saturating_add(1))?;
        }
        Ok(total)
    }
}

/// Tells from its parent's events whether a subagent has work.
pub struct Standing {
    member: Member,
    parent: Reader,
    family: Family,
    next: Seq,
}

impl Standing {
    /// Returns `None` for a root, which has no parent.
    pub fn of(reader: &Reader) -> Result<Option<Self>> {
        let Some(link) = reader.link(reader.member())? else { return Ok(None) };
        let parent = reader.relative(link.parent)?;
        let (member, next) = (reader.member(), parent.start());
        Ok(Some(Self { member, parent, family: Family::default(), next }))
    }

    pub fn has_settled(&mut self) -> Result<bool> {
        catch_up(&self.parent, &mut self.family, &mut self.next)?;
        let child = self.family.children.get(&self.member);
        Ok(child.is_some_and(|child| child.status != SubagentStatus::Running))
    }
}
