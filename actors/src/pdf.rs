//! The text of a PDF, for any tool that meets one.
//!
//! Poppler's `pdftotext` does the work, in the sandbox, so a hostile file cannot take dsh down.

use dsh_projections::glimpse;

use crate::{
    Scope, Session,
    seams::{Exit, Sandbox, Spawn, Stdio, Subprocess},
    tool::ToolError,
};

pub const PDF_BYTES: usize = 50_000_000;
const PDF_TEXT_BYTES: u64 = 16 << 20;

/// Each page comes under a line with its number. Dropping the future stops the work.
pub async fn pdf_text(scope: &Scope, session: &Session, pdf: &[u8]) -> Result<String, ToolError> {
    let unreadable =
        |why: &str| ToolError::new("PDF_UNREADABLE", format!("the PDF cannot be read: {why}"));
    if pdf.len() > PDF_BYTES {
        return Err(unreadable(&format!("it is over {PDF_BYTES} bytes")));
    }
    let seams = scope.lookup::<Sandbox>().zip(scope.lookup::<Subprocess>());
    let (sandbox, subprocess) = seams.ok_or_else(|| unreadable("this profile runs no programs"))?;
    let policy = sandbox.policy(session.clone(), None).await?;
    let argv = ["pdftotext", "-enc", "UTF-8", "-", "-"].map(String::from).into();
    let cwd = policy.workspace.clone();
    let spawn = Spawn { argv, cwd, env: Vec::new(), stdio: Stdio::Piped, policy };
    let missing =
        |why: &str| unreadable(&format!("{why}. It takes pdftotext, of the package poppler-utils"));
    let mut process = subprocess.spawn(spawn).await.map_err(|error| missing(&error.message))?;
    let (exit, [text, complaint]) = process.run_to_end(pdf, PDF_TEXT_BYTES).await;
    match exit {
        Exit::Code(0) if text.trim().is_empty() => {
            Err(unreadable("it holds only pictures, as a scan does"))
        }
        Exit::Code(0) => {
            let page = |(number, text): (u32, &str)| {
                format!("--- page {number} ---\n{}\n", text.trim_end())
            };
            let pages: String = (1..).zip(text.split_terminator('\x0c')).map(page).collect();
            let is_cut = text.len() as u64 >= PDF_TEXT_BYTES;
            Ok(pages + if is_cut { "[The text is too long, so its end was not read.]" } else { "" })
        }
        Exit::Code(126 | 127) => Err(missing(&glimpse(&complaint, 300))),
        _ => Err(unreadable(&glimpse(&complaint, 300))),
    }
}
