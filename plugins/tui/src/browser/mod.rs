//! The trajectory browser: every step of a stored session, and travel from any of them.

mod bisect;
mod full_screen;
mod inspect;
mod review;
mod rows;
mod view;

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent};
use dsh_actors::{Leaving, SessionOptions, seams::RewindPreview};
use dsh_events::{Author, Seq, SessionId};
use dsh_projections::ItemBody;
pub use full_screen::FullScreen;
pub use review::review;

use self::rows::{Mark, Rows};
use crate::{
    driver::Driver,
    terminal::{backs_out, control},
    text::{Lines, line, marked, span, theme::*},
    transcript,
};

struct Browser<'a> {
    driver: &'a Driver,
    screen: FullScreen,
    rows: Rows,
    /// The sessions that the user has left to look into a subagent, the outermost first.
    above: Vec<Rows>,
    /// A message takes the place of the line of keys until the next key.
    message: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Travel {
    Fork,
    Rewind,
}

/// What is left to do once the screen has been given back, where questions can be asked.
enum Departure {
    Fork(SessionId, Seq),
    Rewind { id: SessionId, to: Seq, keep_others: bool, fingerprint: String },
}

/// What a command asks for, with its `EVENT`, which is empty if the user has yet to pick one.
pub type Wish = (Travel, String);

/// Shows the latest items with nothing folded.
pub async fn unfold(mut screen: FullScreen, items: Vec<ItemBody>) -> Result<()> {
    screen
        .page("The latest of the conversation, unfolded", true, None, |width| {
            transcript::unfold(&items, width)
        })
        .await;
    Ok(())
}

/// Returns whether the user went on in a fork.
pub async fn browse(driver: &Driver, id: SessionId, wish: Option<Wish>) -> Result<bool> {
    let screen = driver.ui.get(|app| app.take_screen()).await?;
    screen.show(vec![line(format!("Reading session {id}…"), DIM)]);
    let rows = Rows::read(driver.library.read(id).await?).await?;
    let mut browser = Browser { driver, screen, rows, above: Vec::new(), message: None };
    let departure = match wish {
        None => browser.run().await,
        Some((travel, event)) if event.is_empty() => {
            browser.message = Some(match travel {
                Travel::Fork => {
                    "Move to an event with ↑↓ ←→ [], and press f to fork after it".into()
                }
                Travel::Rewind => {
                    "Move to an event with ↑↓ ←→ [], and press w to rewind to it".into()
                }
            });
            browser.run().await
        }
        Some((travel, event)) => {
            let seq = browser.rows.stored.with(move |stored| stored.locate(&event)).await?;
            browser.rows.go_to(seq);
            browser.travel(travel, seq).await?
        }
    };
    drop(browser);
    let forked = match departure {
        Some(Departure::Fork(id, at)) => {
            match driver.may_leave(&driver.session().await, Leaving::Fork).await {
                true => Some(driver.library.fork(id, at, SessionOptions::default(), None).await?),
                false => None,
            }
        }
        Some(Departure::Rewind { id, to, keep_others, fingerprint }) => {
            driver.rewind(id, to, keep_others, fingerprint).await?
        }
        None => None,
    };
    let Some(forked) = forked else { return Ok(false) };
    driver.enter(forked).await.map(|()| true)
}

impl Browser<'_> {
    async fn run(&mut self) -> Option<Departure> {
        loop {
            self.screen.show(view::lines(&mut self.rows, self.message.as_deref()));
            let Some(key) = self.screen.key().await else { continue };
            self.message = None;
            if backs_out(&key) || matches!(key.code, KeyCode::Char('q') | KeyCode::Backspace) {
                self.rows = self.above.pop()?;
                continue;
            }
            match self.key(key).await {
                Ok(None) => {}
                Ok(departure) => return departure,
                Err(error) => self.message = Some(format!("{error:#}")),
            }
        }
    }

    async fn key(&mut self, key: KeyEvent) -> Result<Option<Departure>> {
        let (rows, page) = (&mut self.rows, view::list_height() as isize);
        match (key.code, control(&key)) {
            (_, Some(_)) => {}
            (KeyCode::Up | KeyCode::Char('k'), _) => rows.step(-1),
            (KeyCode::Down | KeyCode::Char('j'), _) => rows.step(1),
            (KeyCode::PageUp, _) => rows.step(-page),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => rows.step(page),
            (KeyCode::Left | KeyCode::Char('h'), _) => rows.jump(false, |it| it.mark == Mark::Step),
            (KeyCode::Right | KeyCode::Char('l'), _) => rows.jump(true, |it| it.mark == Mark::Step),
            (KeyCode::Char('['), _) => rows.jump(false, |it| it.mark == Mark::Turn),
            (KeyCode::Char(']'), _) => rows.jump(true, |it| it.mark == Mark::Turn),
            (KeyCode::Home | KeyCode::Char('g'), _) => rows.step(isize::MIN),
            (KeyCode::End | KeyCode::Char('G'), _) => rows.catch_up().await?,
            (KeyCode::Char(':'), _) => {
                if let Some(event) = self.screen.read("Go to event, or turn:N").await {
                    rows.go_to(rows.stored.with(move |stored| stored.locate(&event)).await?);
                }
            }
            (KeyCode::Char('/'), _) => {
                if let Some(text) = self.screen.read("Search").await {
                    let below = rows.search(&text).await?;
                    self.message = Some(rows.next_match(true) + &below);
                }
            }
            (KeyCode::Char('b'), _) => {
                let id = rows.stored.id().clone();
                if let Some(found) =
                    bisect::bisect(&mut self.screen, &self.driver.library, id).await?
                {
                    if found.session != *rows.stored.id() {
                        let maker = rows.enter(found.session.split().1).await?;
                        self.above.push(std::mem::replace(&mut self.rows, maker));
                    }
                    self.rows.go_to(found.seq);
                }
            }
            (KeyCode::Char('x'), _) => {
                let below = rows.find_failures().await?;
                self.message = Some(rows.next_match(true) + &below);
            }
            (KeyCode::Char(way @ ('n' | 'N')), _) => {
                self.message = Some(rows.next_match(way == 'n'))
            }
            (KeyCode::Enter, _) => match rows.current()?.mark {
                Mark::Subagent(member) => {
                    let child = rows.enter(member).await?;
                    self.above.push(std::mem::replace(&mut self.rows, child));
                }
                _ => inspect::row(&mut self.screen, rows).await?,
            },
            (KeyCode::Char('e'), _) => inspect::event(&mut self.screen, rows).await?,
            (KeyCode::Char('r'), _) => inspect::request(&mut self.screen, rows, false).await?,
            (KeyCode::Char('R'), _) => inspect::request(&mut self.screen, rows, true).await?,
            (KeyCode::Char('d'), _) => match rows.current()?.turn {
                Some(turn) => review(&mut self.screen, &rows.stored, Some(turn), None).await?,
                None => inspect::diffs(&mut self.screen, rows).await?,
            },
            (KeyCode::Char(key @ ('f' | 'w')), _) => {
                let seq = rows.current()?.row.seq;
                return self
                    .travel(if key == 'f' { Travel::Fork } else { Travel::Rewind }, seq)
                    .await;
            }
            (KeyCode::Char('?'), _) => {
                self.screen.page("Keys", false, None, view::keys).await;
            }
            _ => {}
        }
        Ok(None)
    }

    async fn travel(&mut self, travel: Travel, seq: Seq) -> Result<Option<Departure>> {
        let id = self.rows.stored.id().clone();
        match travel {
            Travel::Fork => self.fork(id, seq).await,
            Travel::Rewind => self.rewind(id, seq).await,
        }
    }

    async fn fork(&mut self, id: SessionId, at: Seq) -> Result<Option<Departure>> {
        let question = format!("Fork after event {at}, and go on there? No file changes. y/n");
        self.screen.show(view::lines(&mut self.rows, Some(&question)));
        if !self.screen.key().await.is_some_and(|key| key.code.is_char('y')) {
            return Ok(None);
        }
        Ok(Some(Departure::Fork(id, at)))
    }

    async fn rewind(&mut self, id: SessionId, to: Seq) -> Result<Option<Departure>> {
        let title = format!("Rewind the files to event {to}, and go on in a fork");
        let chosen = weigh_rewind(&mut self.screen, self.driver, (&id, to), false, &title).await?;
        Ok(chosen.map(|(keep_others, RewindPreview { fingerprint, .. })| Departure::Rewind {
            id,
            to,
            keep_others,
            fingerprint,
        }))
    }
}

/// Shows what a rewind would do. If the user agrees, it gives that, and whether it keeps others' changes.
pub async fn weigh_rewind(
    screen: &mut FullScreen,
    driver: &Driver,
    (id, to): (&SessionId, Seq),
    mut keep_others: bool,
    title: &str,
) -> Result<Option<(bool, RewindPreview)>> {
    loop {
        let preview = driver.library.preview_rewind(id.clone(), to, keep_others).await?;
        let has_others = preview.changes.iter().any(|change| change.author != Author::Agent);
        let offer = match keep_others {
            true => "y rewinds · o undoes others' changes too",
            false if has_others => "y rewinds · o keeps others' changes",
            false => "y rewinds",
        };
        match screen.page(title, false, Some(offer), |width| changes(&preview, width)).await {
            Some('y') => return Ok(Some((keep_others, preview))),
            Some(_) => keep_others = has_others && !keep_others,
            None => return Ok(None),
        }
    }
}

/// What the user has to weigh comes first, where it is in view.
fn changes(preview: &RewindPreview, width: usize) -> Lines {
    let notes = preview.notes.iter().flat_map(|it| marked(span("! ", CAUTION), it, PLAIN, width));
    let (mut lines, mut changes): (Lines, Vec<_>) =
        (notes.collect(), preview.changes.iter().collect());
    changes.sort_by_key(|change| change.author == Author::Agent);
    for change in &changes {
        let remark = change.remark().map(|remark| format!(" ({remark})")).unwrap_or_default();
        let text = format!("{}{remark}", change.path);
        let style = if change.author == Author::Agent { PLAIN } else { BAD };
        lines.extend(marked(span(format!("{:12}", change.action), BOLD), &text, style, width));
    }
    lines.extend(changes.is_empty().then(|| line("No file would change.", PLAIN)));
    lines
}
