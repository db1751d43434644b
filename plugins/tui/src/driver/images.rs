//! Images that the user pastes. Each stands in the editor as a label, and goes with any message that holds it.

use std::{collections::HashMap, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use dsh_actors::seams::Images;
use dsh_events::{Attachment, Block};
use parking_lot::Mutex;
use tokio::{io::AsyncReadExt, process::Command, time::timeout};

use super::Driver;
use crate::text::last_bytes;

const CLIPBOARD_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
enum Image {
    /// A file that was dropped on the terminal. It is read when the message is sent.
    File(PathBuf),
    Stored(Attachment),
}

/// The images by their labels. A label is made from the content or the path, so one from an
/// earlier run never names another image.
#[derive(Default)]
pub struct Pasted(Mutex<HashMap<String, Image>>);

impl Pasted {
    /// The label of a pasted text that is the path of an image, in any of the ways that terminals quote one.
    pub fn dropped(&self, text: &str) -> Option<String> {
        let text = Some(text.trim()).filter(|it| it.len() < 4096 && !it.contains('\n'))?;
        let as_url = url::Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
        let unquoted =
            shlex::split(text).filter(|words| words.len() == 1).map(|it| it.concat().into());
        let mut readings = [Some(PathBuf::from(text)), as_url, unquoted].into_iter().flatten();
        let file =
            readings.find(|it| it.is_absolute() && Images::is_named_as_one(it) && it.is_file())?;
        Some(self.add(file.display().to_string(), Image::File(file)))
    }

    fn keep(&self, image: Attachment) -> String {
        let id = image.attachment_id.to_string();
        self.add(last_bytes(&id, 6).into(), Image::Stored(image))
    }

    fn add(&self, name: String, image: Image) -> String {
        let label = format!("[image {name}]");
        self.0.lock().insert(label.clone(), image);
        label
    }

    /// A message that was sent, as it is to stand in the editor again.
    pub fn as_typed(&self, mut text: String, images: Vec<Attachment>) -> String {
        if self.in_text(&text).len() < images.len() {
            for label in images.into_iter().map(|image| self.keep(image)) {
                if !text.contains(&label) {
                    text += &format!(" {label}");
                }
            }
        }
        text
    }

    fn in_text(&self, text: &str) -> Vec<Image> {
        let known = self.0.lock();
        let found =
            known.iter().filter_map(|(label, image)| Some((text.find(label)?, image.clone())));
        let mut found: Vec<_> = found.collect();
        found.sort_by_key(|(place, _)| *place);
        found.into_iter().map(|(_, image)| image).collect()
    }
}

impl Driver {
    pub(super) async fn images_in(&self, text: &str) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        for image in self.pasted.in_text(text) {
            let attachment = match image {
                Image::Stored(attachment) => attachment,
                Image::File(path) => {
                    let read = async { self.attach(tokio::fs::File::open(&path).await?).await };
                    read.await.with_context(|| format!("cannot attach {}", path.display()))?
                }
            };
            blocks.push(Block::Image { attachment });
        }
        Ok(blocks)
    }

    async fn attach(&self, source: impl AsyncReadExt + Unpin) -> Result<Attachment> {
        let mut bytes = Vec::new();
        source.take(Images::LARGEST + 1).read_to_end(&mut bytes).await?;
        ensure!(!bytes.is_empty(), "there is no image in it");
        self.seam::<Images>()?.attach(bytes.into()).await
    }

    /// A terminal passes on only text, so the desktop's own program is asked.
    pub async fn paste_image(self) -> Result<()> {
        let (program, arguments) = match std::env::var_os("WAYLAND_DISPLAY") {
            Some(_) => ("wl-paste", &["--type", "image/png"][..]),
            None => ("xclip", &["-selection", "clipboard", "-target", "image/png", "-out"][..]),
        };
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().with_context(|| {
            format!("pasting an image needs {program}; install it, drop the file here, or name it with @")
        })?;
        let output = child.stdout.take().context("the clipboard gave nothing")?;
        let image = timeout(CLIPBOARD_PATIENCE, self.attach(output)).await;
        let image = image
            .context("the clipboard did not answer")?
            .context("cannot paste from the clipboard")?;
        let label = self.pasted.keep(image);
        self.ui.with(move |app| app.editor.insert(&label));
        Ok(())
    }
}
