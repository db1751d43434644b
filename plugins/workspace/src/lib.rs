//! The file system seam, and the tools that read, search and change files.
//!
//! `local` is the only module that touches the disk, `tools` reaches it only through the seam, and
//! `text` is pure.

mod images;
mod local;
mod text;
mod tools;

use anyhow::Result;
use dsh_actors::{
    Context, NoConfig, Plugin,
    seams::{Blobs, Fs, HomeFs, Sandbox},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{local::LocalFs, tools::*};

pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("fs-local", |_: NoConfig, context| {
            context.provide::<Fs>(Box::new(LocalFs::new(&context.launch.home))).map(drop)
        })
        .provides::<Fs>(),
        Plugin::new("fs-home", |_: NoConfig, context| {
            context.provide::<HomeFs>(Box::new(LocalFs::new(&context.launch.home))).map(drop)
        })
        .provides::<HomeFs>(),
        images::plugin(),
        tool_row("tool-fs", |limits: ReadLimits, files, context| {
            context.tool(Read { files: files.clone(), blobs: context.inject()?, limits })?;
            context.tool(Write(files.clone()))?;
            context.tool(Edit(files.clone()))?;
            context.tool(ApplyPatch(files.clone()))?;
            context.tool(ReadImage { files, blobs: context.inject()? })
        })
        .injects::<Blobs>(),
        tool_row("tool-fs-search", |_: NoConfig, files, context| {
            context.tool(Glob(files.clone()))?;
            context.tool(Grep(files))
        }),
        tool_row("tool-working-directory", |_: NoConfig, files, context| {
            context.tool(WorkingDirectory(files))
        }),
        tool_row("tool-str-replace-editor", |_: NoConfig, files, context| {
            context.tool(Editor(files))
        }),
    ]
}

fn tool_row<C: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    start: fn(C, Files, &Context) -> Result<()>,
) -> Plugin {
    Plugin::new(name, move |config, context| start(config, Files::inject(context)?, context))
        .injects::<Fs>()
        .injects::<Sandbox>()
}
