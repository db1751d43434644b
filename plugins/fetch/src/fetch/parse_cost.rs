//! Finds how much of a page can be parsed at a bounded cost.
//!
//! HTML's rules for mending bad nesting take quadratic time and memory, and the real parse cannot
//! be stopped. So the parser first runs with a sink that keeps nothing and only counts.

use std::{
    borrow::Cow,
    cell::Cell,
    rc::Rc,
    time::{Duration, Instant},
};

use html5ever::{
    Attribute, QualName, local_name, ns, parse_document,
    tendril::{StrTendril, TendrilSink},
    tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink},
};

/// The unit of cost is one look at a node.
const BUDGET: usize = 20_000_000;
const COST_OF_A_NODE: usize = 25;
/// This bounds the work that no sink sees, such as comparing a tag's attributes with each other.
const PATIENCE: Duration = Duration::from_secs(8);
const STRIDE: usize = 512;

pub fn affordable_start(html: &str) -> &str {
    let (cost, began) = (Cell::new(0), Instant::now());
    let mut parser = parse_document(Meter(&cost), Default::default());
    let mut end = 0;
    while end < html.len() {
        let next = html.ceil_char_boundary(end + STRIDE);
        parser.process(html[end..next].into());
        if cost.get() > BUDGET || began.elapsed() > PATIENCE {
            break;
        }
        end = next;
    }
    &html[..end]
}

struct Meter<'a>(&'a Cell<usize>);

type Node = Rc<QualName>;

impl Meter<'_> {
    fn charge(&self, cost: usize) {
        self.0.set(self.0.get() + cost);
    }

    fn nameless(&self) -> Node {
        self.charge(COST_OF_A_NODE);
        Rc::new(QualName::new(None, ns!(), local_name!("")))
    }
}

impl TreeSink for Meter<'_> {
    type Handle = Node;
    type Output = ();
    type ElemName<'a>
        = &'a QualName
    where
        Self: 'a;

    fn elem_name<'a>(&'a self, node: &'a Node) -> &'a QualName {
        self.charge(1);
        node
    }

    fn same_node(&self, one: &Node, other: &Node) -> bool {
        self.charge(1);
        Rc::ptr_eq(one, other)
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Node {
        self.charge(COST_OF_A_NODE + 4 * attributes.len());
        Rc::new(name)
    }

    fn get_document(&self) -> Node {
        self.nameless()
    }

    fn get_template_contents(&self, _: &Node) -> Node {
        self.nameless()
    }

    fn create_comment(&self, _: StrTendril) -> Node {
        self.nameless()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Node {
        self.nameless()
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn append(&self, _: &Node, _: NodeOrText<Node>) {}
    fn append_before_sibling(&self, _: &Node, _: NodeOrText<Node>) {}
    fn append_based_on_parent_node(&self, _: &Node, _: &Node, _: NodeOrText<Node>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn add_attrs_if_missing(&self, _: &Node, _: Vec<Attribute>) {}
    fn remove_from_parent(&self, _: &Node) {}
    fn reparent_children(&self, _: &Node, _: &Node) {}
}
