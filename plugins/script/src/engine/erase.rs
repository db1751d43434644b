//! TypeScript to JavaScript: tree-sitter finds the types, and spaces take their place, so no line moves.

use anyhow::{Context, Result, bail};
use tree_sitter::{Node, Parser};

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
    let (mut text, mut waiting) = (source.as_bytes().to_vec(), vec![tree.root_node()]);
    while let Some(parent) = waiting.pop() {
        for (place, node) in children(parent).into_iter().enumerate() {
            if !erase(node, parent, place, &mut text)? {
                waiting.push(node);
            }
        }
    }
    Ok(Erased::Whole(String::from_utf8(text)?))
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// Returns whether the node is gone.
fn erase(node: Node, parent: Node, place: usize, text: &mut [u8]) -> Result<bool> {
    let is_only_declared =
        || children(node).iter().any(|it| matches!(it.kind(), "declare" | "abstract"));
    let is_statement = match (node.kind(), parent.kind()) {
        ("enum_declaration" | "internal_module", _)
        | ("accessibility_modifier" | "readonly", "required_parameter" | "optional_parameter") => {
            bail!(
                "line {}: types are only erased, so enums, namespaces and parameter properties do not work",
                node.start_position().row + 1
            )
        }
        (
            "interface_declaration"
            | "type_alias_declaration"
            | "ambient_declaration"
            | "function_signature"
            | "method_signature"
            | "abstract_method_signature"
            | "index_signature",
            _,
        ) => true,
        ("public_field_definition", _) if is_only_declared() => true,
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
            | "public_field_definition"
            | "method_definition"
            | "variable_declarator"
            | "abstract_class_declaration",
        ) => false,
        _ => return Ok(false),
    };
    let range = node.byte_range();
    text[range.clone()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    if is_statement {
        text[range.start] = b';';
    } else if parent.kind() == "arrow_function"
        && let Some(parameters) = node.prev_sibling().filter(|it| it.kind() == "formal_parameters")
    {
        // No line may end between the parameters and the arrow, as one within a return type would.
        text.swap(parameters.end_byte() - 1, range.end - 1);
    }
    Ok(true)
}
