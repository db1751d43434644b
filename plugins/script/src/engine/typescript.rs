//! Turns TypeScript into JavaScript with oxc, and leads the places in an error back to the author's lines.

use std::{cell::RefCell, collections::BTreeMap, path::Path};

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions};
use oxc_parser::Parser;
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

/// A line and a column, both counted from 1.
type Place = (u32, u32);

thread_local! {
    /// For each translated file, the place in the source at which each piece of the JavaScript began.
    static ORIGINS: RefCell<BTreeMap<String, BTreeMap<Place, Place>>> = RefCell::default();
}

/// The error is a sentence that names the file and the line.
pub fn translate(name: &str, source: &str) -> Result<String, String> {
    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, SourceType::ts()).parse();
    let (mut program, mut faults) = (parsed.program, parsed.diagnostics);
    if !faults.has_errors() {
        let scoping =
            SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
        let transformer =
            Transformer::new(&allocator, Path::new(name), &TransformOptions::default());
        faults = transformer.build_with_scoping(scoping, &mut program).diagnostics;
    }
    if let Some(fault) = faults.errors().next() {
        let at = fault.labels.first().map_or(0, |label| label.offset() as usize);
        let line = source.bytes().take(at).filter(|byte| *byte == b'\n').count();
        let text = source.lines().nth(line).unwrap_or_default().trim();
        return Err(format!("SyntaxError at {name}:{}: {text:.200}\n{}", line + 1, fault.message));
    }
    let options =
        CodegenOptions { source_map_path: Some(name.into()), ..CodegenOptions::default() };
    let written = Codegen::new().with_options(options).build(&program);
    let origins = written.map.iter().flat_map(|map| map.get_tokens()).map(|it| {
        (
            (it.get_dst_line() + 1, it.get_dst_col() + 1),
            (it.get_src_line() + 1, it.get_src_col() + 1),
        )
    });
    ORIGINS.with_borrow_mut(|all| all.insert(name.into(), origins.collect()));
    Ok(written.code)
}

/// Rewrites a frame of a stack, which ends in `FILE:LINE:COLUMN`, if that file was translated.
pub fn trace_back(frame: String) -> String {
    let traced = || {
        let end = if frame.ends_with(')') { ")" } else { "" };
        let (start, column) = frame.strip_suffix(end)?.rsplit_once(':')?;
        let (start, line) = start.rsplit_once(':')?;
        let place: Place = (line.parse().ok()?, column.parse().ok()?);
        let (line, column) = ORIGINS.with_borrow(|all| {
            let is_it =
                |name: &str| start.strip_suffix(name).is_some_and(|it| it.ends_with([' ', '(']));
            let (_, origins) = all.iter().find(|(name, _)| is_it(name))?;
            let before = origins.range((place.0, 0)..=place).next_back();
            before.or(origins.range(place..).next()).map(|(_, origin)| *origin)
        })?;
        Some(format!("{start}:{line}:{column}{end}"))
    };
    traced().unwrap_or(frame)
}
