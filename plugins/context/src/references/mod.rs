//! The `file-references` row: shows the model the files that the user names with `@`.

pub mod scan;

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::Result;
use dsh_actors::{
    NoConfig, Plugin, Session,
    hooks::StepInput,
    seams::{FileKind, Images, LineWindow},
};
use dsh_events::{
    Attachment, Block, ContextKind, ContextStatus, Event, FileVersion, Message, Role, Source,
};

use self::scan::Reading;
use crate::{
    ledger::{self, Finding},
    project::{Found, Project, Projects, Refusal},
    telling::{Teller, before_each_request, tagged, typed},
};

/// One step looks up no more references than this, as a pasted log may hold any number of `@`.
const MOST_REFERENCES: usize = 100;
const STEP_BYTES: usize = 204_800;
const FILE_BYTES: usize = 51_200;
const FILE_LINES: u64 = 2000;
const LINE_BYTES: usize = 2000;
const FOLDER_ENTRIES: usize = 200;

pub fn plugin() -> Plugin {
    Projects::needed_by(Plugin::new("file-references", |_: NoConfig, context| {
        before_each_request(context, Arc::new(References(Projects::new(context)?)));
        Ok(())
    }))
}

struct References(Projects);

/// What the model gets for one reference.
struct Excerpt {
    text: String,
    finding: Finding,
}

impl Teller for References {
    async fn tell(&self, step: &mut StepInput) -> Result<()> {
        let references: Vec<_> = typed(step).flat_map(scan::references).collect();
        if references.is_empty() {
            return Ok(());
        }
        let session = &step.session;
        if references.len() > MOST_REFERENCES {
            session
                .notify(format!("only the first {MOST_REFERENCES} @ references were looked up"))?;
        }
        let project = self.0.of(session).await;
        let cwd = session.read(|state| state.settings.cwd.clone());
        let (mut findings, mut topics, mut left) = (Vec::new(), HashSet::new(), STEP_BYTES);
        for readings in references.iter().take(MOST_REFERENCES) {
            let locate = |reading: &Reading| project.locate(&cwd, &reading.path);
            let found = project.find(readings.iter().map(locate).collect()).await?;
            let first = found.into_iter().find_map(|Found { path, stat }| {
                Some((readings.iter().find(|it| locate(it) == path)?, stat.ok()?.kind, path))
            });
            let Some((reading, kind, path)) = first else {
                findings.extend(readings.last().and_then(missing));
                continue;
            };
            let shown = project.shown(&path);
            let lines = reading.lines.iter().map(|it| format!(":{}-{}", it.start(), it.end()));
            let topic = format!("file:{shown}{}", lines.collect::<String>());
            if !topics.insert(topic.clone()) {
                continue;
            }
            if kind != FileKind::Folder && Images::is_named_as_one(&path) {
                findings.push(match project.attach_image(&path).await {
                    Ok(image) => show_image(session, topic, &shown, image)?,
                    Err(refusal) => Finding::faulty(&shown, refusal),
                });
                continue;
            }
            let excerpt = match kind {
                _ if left == 0 => Err("the earlier references take all the room".into()),
                FileKind::Folder => folder(&project, &path).await,
                _ => file(&project, &path, reading, left.min(FILE_BYTES)).await,
            };
            findings.push(match excerpt {
                Ok(Excerpt { text, finding }) => {
                    left = left.saturating_sub(text.len());
                    session.tell_context(&topic, text)?;
                    finding
                }
                Err(refusal) => Finding::faulty(&shown, refusal),
            });
        }
        let skipped =
            findings.iter().filter(|it| it.alarming && it.file.status == ContextStatus::Skipped);
        let skipped: String = skipped.map(|finding| format!("\n{}", finding.file)).collect();
        if !skipped.is_empty() {
            let text = format!("The user refers to files that could not be attached:{skipped}");
            session.tell_context("skipped-files", text)?;
        }
        ledger::record(session, ContextKind::Reference, findings)
    }
}

/// Shows the image, unless the model can see that very image under that name already.
fn show_image(session: &Session, topic: String, shown: &str, image: Attachment) -> Result<Finding> {
    let attachment = Attachment { name: Some(shown.into()), ..image };
    let caption = Block::text(format!("The user refers to this image: {shown}"));
    let content = vec![caption, Block::Image { attachment }];
    if session.read(|state| state.history.context(&topic).is_none_or(|it| it.content != content)) {
        let message = Message::new(Role::User, Source::Context { topic }, content);
        session.append(Event::UserMessage(message.into()))?;
    }
    Ok(Finding::loaded(shown))
}

/// `@alice` is no reference at all, and `@types/node` hardly one.
fn missing(Reading { path, .. }: &Reading) -> Option<Finding> {
    match (path.contains('/'), path.contains('.')) {
        (true, true) => Some(Finding::faulty(path, "there is no such file".into())),
        (false, false) => None,
        _ => Some(Finding::passed_over(path, "there is no such file")),
    }
}

async fn file(
    project: &Project<'_>,
    path: &Path,
    reading: &Reading,
    bytes: usize,
) -> Result<Excerpt, Refusal> {
    let (first, last) = reading.lines.clone().unwrap_or(1..=u64::MAX).into_inner();
    let count = (last - first + 1).min(FILE_LINES) as usize;
    let window = LineWindow { first, count, bytes, line_bytes: LINE_BYTES };
    let page = project.read_lines(path, window).await?;
    if page.lines.is_empty() && first > 1 {
        return Err(format!("it has no line {first}"));
    }
    // A key that a cut has halved would not be found at append.
    let is_cut = |line: &str| line.len() + char::MAX.len_utf8() > LINE_BYTES;
    let number = |(line, number): (&String, u64)| {
        let halved = if is_cut(line) { project.session.secrets().unfinished(line) } else { 0 };
        format!("{number}: {}", &line[..line.len() - halved])
    };
    let numbered: Vec<_> = page.lines.iter().zip(first..).map(number).collect();
    let shown = project.shown(path);
    let content = tagged("file", &[("path", &shown)], &numbered.join("\n"));
    let mut text = format!("The user refers to this file.\n{content}");
    let mut finding = Finding::loaded(&shown);
    let end = first + numbered.len() as u64 - 1;
    if end < last.min(page.total.unwrap_or(u64::MAX)) {
        text += &format!("\nIt goes on: read from line {} for more.", end + 1);
        finding = Finding::cut(&shown, format!("only the lines up to {end} fit"));
    } else if page.lines.iter().any(|line| is_cut(line)) {
        text += &format!("\nLines are cut at {LINE_BYTES} bytes.");
        finding = Finding::cut(&shown, format!("its lines are cut at {LINE_BYTES} bytes"));
    }
    let path = page.path.to_string_lossy().into();
    let whole: Vec<_> = page.lines.iter().map(|line| !is_cut(line)).collect();
    let unseen = FileVersion::unseen_by(first, &whole, page.total);
    finding.file.seen = Some(FileVersion { path, version: page.version, unseen });
    Ok(Excerpt { text, finding })
}

async fn folder(project: &Project<'_>, path: &Path) -> Result<Excerpt, Refusal> {
    let (entries, shown) = (project.list(path).await?, project.shown(path));
    let names = entries.iter().take(FOLDER_ENTRIES).map(|entry| {
        format!("{}{}", entry.path.display(), if entry.kind == FileKind::Folder { "/" } else { "" })
    });
    let content = tagged("folder", &[("path", &shown)], &names.collect::<Vec<_>>().join("\n"));
    let text = format!("The user refers to this folder.\n{content}");
    if entries.len() <= FOLDER_ENTRIES {
        return Ok(Excerpt { text, finding: Finding::loaded(&shown) });
    }
    let cut = format!("only {FOLDER_ENTRIES} of its {} entries are listed", entries.len());
    Ok(Excerpt { text: format!("{text}\n({cut})"), finding: Finding::cut(&shown, cut) })
}
