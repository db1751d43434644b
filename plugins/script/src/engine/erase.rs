//! TypeScript to JavaScript: tree-sitter finds the types, and spaces take their place, so no line moves.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use tree_sitter::{Node, Parser};

use super::lower;

pub enum Erased {
    Whole(String),
    Unparsed { line: usize },
}

pub fn erase_types(source: &str) -> Result<Erased> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into())?;
    let tree = parser.parse(source, None).context("the script cannot be parsed")?;
    if tree.root_node().has_error() {
        let mut faulty = tree.root_node();
        while let Some(deeper) = children(faulty).into_iter().find(Node::has_error) {
            faulty = deeper;
        }
        return Ok(Erased::Unparsed { line: faulty.start_position().row + 1 });
    }
    let values = values_named(tree.root_node(), source);
    let mut edit = Edit { source, values, text: source.into(), insertions: Vec::new() };
    let mut waiting = vec![tree.root_node()];
    while let Some(parent) = waiting.pop() {
        for (place, node) in children(parent).into_iter().enumerate() {
            if !erase(node, parent, place, &mut edit)? {
                lower::rewrite(node, &mut edit);
                waiting.push(node);
            }
        }
    }
    edit.finish().map(Erased::Whole)
}

/// The names that are used as values outside the imports.
fn values_named<'a>(root: Node, source: &'a str) -> HashSet<&'a str> {
    let (mut names, mut waiting) = (HashSet::new(), children(root));
    while let Some(node) = waiting.pop() {
        match node.kind() {
            "import_statement" => {}
            "identifier" | "shorthand_property_identifier" => {
                names.insert(&source[node.byte_range()]);
            }
            _ => waiting.extend(children(node)),
        }
    }
    names
}

/// Changes to a source, all by its original offsets.
pub struct Edit<'a> {
    source: &'a str,
    values: HashSet<&'a str>,
    text: Vec<u8>,
    insertions: Vec<(usize, String)>,
}

impl<'a> Edit<'a> {
    pub fn text_of(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    pub fn blank(&mut self, node: Node) {
        let bytes = self.text[node.byte_range()].iter_mut();
        bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }

    /// `code` is one line.
    pub fn insert(&mut self, at: usize, code: impl Into<String>) {
        self.insertions.push((at, code.into()));
    }

    fn finish(mut self) -> Result<String> {
        self.insertions.sort_by_key(|(at, _)| *at);
        let (mut whole, mut copied) = (Vec::with_capacity(self.text.len()), 0);
        for (at, code) in self.insertions {
            whole.extend(&self.text[copied..at]);
            whole.extend(code.bytes());
            copied = at;
        }
        whole.extend(&self.text[copied..]);
        Ok(String::from_utf8(whole)?)
    }
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

pub fn has_child(node: Node, kinds: &[&str]) -> bool {
    children(node).iter().any(|child| kinds.contains(&child.kind()))
}

const DECLARATIONS: &[&str] = &[
    "interface_declaration",
    "type_alias_declaration",
    "ambient_declaration",
    "function_signature",
    "method_signature",
    "abstract_method_signature",
    "index_signature",
];

fn is_only_types(node: Node) -> bool {
    let part = |field: &str| node.child_by_field_name(field);
    match node.kind() {
        "export_statement" => {
            has_child(node, &["type"]) || part("declaration").is_some_and(is_only_types)
        }
        "expression_statement" => node.child(0).is_some_and(is_only_types),
        "internal_module" => {
            let statements = part("body").map(children).unwrap_or_default();
            statements.into_iter().all(|it| !it.is_named() || it.is_extra() || is_only_types(it))
        }
        kind => DECLARATIONS.contains(&kind),
    }
}

/// Whether `export { NAME }` names a type of this module, and no value as well.
fn exports_a_type(specifier: Node, clause: Node, edit: &Edit) -> bool {
    let name_of = |node: Node| node.child_by_field_name("name").map(|name| edit.text_of(name));
    let module = clause.parent().and_then(|export| export.parent());
    let statements = module.map(children).unwrap_or_default().into_iter();
    let declared = statements.map(|it| it.child_by_field_name("declaration").unwrap_or(it));
    let (types, values): (Vec<_>, Vec<_>) = declared.partition(|it| is_only_types(*it));
    let is_it = |node: Node| name_of(node) == name_of(specifier);
    let declares_it = |node: Node| is_it(node) || children(node).into_iter().any(is_it);
    types.into_iter().any(is_it) && !values.into_iter().any(declares_it)
}

/// As in TypeScript, an import that is never used as a value is taken for a type.
fn imports_a_type(specifier: Node, edit: &Edit) -> bool {
    let name = specifier.child_by_field_name("alias").or(specifier.child_by_field_name("name"));
    has_child(specifier, &["type"])
        || name.is_some_and(|it| !edit.values.contains(edit.text_of(it)))
}

/// The module `dsh` and its file of declarations hold nothing but types.
fn imports_only_types(import: Node, edit: &Edit) -> bool {
    let from = import.child_by_field_name("source").map_or("", |it| edit.text_of(it));
    let file = from.trim_matches(['"', '\'']).rsplit('/').next().unwrap_or_default();
    let clause = children(import).into_iter().find(|it| it.kind() == "import_clause");
    let named = clause.and_then(|it| it.child(0)).filter(|it| it.kind() == "named_imports");
    let is_value = |it: &Node| it.kind() == "import_specifier" && !imports_a_type(*it, edit);
    has_child(import, &["type"])
        || matches!(file, "dsh" | "dsh.js" | "dsh.d.ts")
        || named.is_some_and(|named| !children(named).iter().any(is_value))
}

/// Returns whether the node is gone.
fn erase(node: Node, parent: Node, place: usize, edit: &mut Edit) -> Result<bool> {
    let mut is_item = false;
    let is_statement = match (node.kind(), parent.kind()) {
        _ if is_only_types(node) => true,
        ("internal_module" | "module", _) if node.is_named() => bail!(
            "line {}: namespaces may hold only types; use an object",
            node.start_position().row + 1
        ),
        ("import_statement", _) if imports_only_types(node, edit) => true,
        ("export_specifier", _) if exports_a_type(node, parent, edit) => {
            is_item = true;
            false
        }
        ("public_field_definition", _) if has_child(node, &["declare", "abstract"]) => true,
        ("import_specifier", _) if imports_a_type(node, edit) => {
            is_item = true;
            false
        }
        ("export_specifier", _) if has_child(node, &["type"]) => {
            is_item = true;
            false
        }
        ("required_parameter", _) if node.child(0).is_some_and(|it| it.kind() == "this") => {
            is_item = true;
            false
        }
        (_, "as_expression" | "satisfies_expression" | "non_null_expression") if place > 0 => false,
        (
            "type_annotation"
            | "type_predicate_annotation"
            | "asserts_annotation"
            | "type_parameters"
            | "type_arguments"
            | "implements_clause"
            | "accessibility_modifier"
            | "override_modifier",
            _,
        )
        | (
            "?" | "!" | "readonly" | "abstract",
            "optional_parameter"
            | "required_parameter"
            | "public_field_definition"
            | "method_definition"
            | "variable_declarator"
            | "abstract_class_declaration",
        ) => false,
        _ => return Ok(false),
    };
    let range = node.byte_range();
    edit.blank(node);
    if let Some(comma) = node.next_sibling().filter(|next| is_item && next.kind() == ",") {
        edit.blank(comma);
    }
    if is_statement {
        edit.text[range.start] = b';';
    } else if parent.kind() == "arrow_function"
        && let Some(parameters) = node.prev_sibling().filter(|it| it.kind() == "formal_parameters")
    {
        // No line may end between the parameters and the arrow, as one within a return type would.
        edit.text.swap(parameters.end_byte() - 1, range.end - 1);
    }
    Ok(true)
}
