//! The TypeScript that is more than types: enums and parameter properties become code on their own lines.

use std::collections::HashSet;

use tree_sitter::Node;

use super::erase::{Edit, children, has_child};

/// Starts an enum's body: `$add` makes a member, and `$next` is the value of one that names none.
const ENUM_START: &str = "let $next = 0; const $all = {}, $add = (key, value) => \
    (typeof value === 'number' && ($all[value] = key, $next = value + 1), $all[key] = value);";

pub fn rewrite(node: Node, edit: &mut Edit) {
    let part = |field: &str| node.child_by_field_name(field);
    match (node.kind(), part("name"), part("body")) {
        ("enum_declaration", Some(name), Some(body)) => enumeration(node, name, body, edit),
        ("method_definition", Some(name), Some(body)) if edit.text_of(name) == "constructor" => {
            parameter_properties(part("parameters").map(children).unwrap_or_default(), body, edit)
        }
        _ => {}
    }
}

fn enumeration(node: Node, name: Node, body: Node, edit: &mut Edit) {
    let keywords = children(node).into_iter().filter(|it| matches!(it.kind(), "const" | "enum"));
    keywords.for_each(|keyword| edit.blank(keyword));
    edit.insert(node.start_byte(), "var ");
    edit.insert(name.end_byte(), " = (() => ");
    // The name is in use from the start, since a value may say `Colour.Red`.
    edit.insert(
        body.start_byte() + 1,
        format!("{ENUM_START} const {} = $all;", edit.text_of(name)),
    );
    // Only a member that another's value names is made a variable: the rest may be keywords.
    let (mut named, mut waiting) = (HashSet::new(), vec![body]);
    while let Some(inner) = waiting.pop() {
        named.extend((inner.kind() == "identifier").then(|| edit.text_of(inner)));
        waiting.extend(children(inner));
    }
    for member in children(body) {
        let assigned = member.child_by_field_name("name");
        match member.kind() {
            "," => edit.blank(member),
            "}" => edit.insert(member.start_byte(), "return $all;"),
            "{" | "comment" => {}
            _ => {
                let key = assigned.unwrap_or(member);
                let word = edit.text_of(key);
                let quoted = if key.kind() == "string" { word.into() } else { format!("'{word}'") };
                let variable =
                    if named.contains(word) { format!("const {word} = ") } else { String::new() };
                edit.blank(key);
                let equals = children(member).into_iter().filter(|it| it.kind() == "=");
                equals.for_each(|sign| edit.blank(sign));
                edit.insert(member.start_byte(), format!("{variable}$add({quoted},"));
                edit.insert(member.end_byte(), if assigned.is_some() { ");" } else { "$next);" });
            }
        }
    }
    edit.insert(body.end_byte(), ")();");
}

fn parameter_properties(parameters: Vec<Node>, body: Node, edit: &mut Edit) {
    let is_property =
        |it: &Node| has_child(*it, &["accessibility_modifier", "readonly", "override_modifier"]);
    let names = parameters
        .into_iter()
        .filter(is_property)
        .filter_map(|it| it.child_by_field_name("pattern"));
    let assignments: String =
        names.map(|name| format!(";this.{0} = {0};", edit.text_of(name))).collect();
    let calls_super = |statement: &Node| {
        let callee = statement.child(0).and_then(|call| call.child_by_field_name("function"));
        callee.is_some_and(|callee| callee.kind() == "super")
    };
    let after_super = children(body).into_iter().find(calls_super).map(|it| it.end_byte());
    edit.insert(after_super.unwrap_or(body.start_byte() + 1), assignments);
}
