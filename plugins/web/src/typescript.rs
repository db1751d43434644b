//! Gathers the API's calls and the declarations of all their types into one TypeScript file.

use std::collections::BTreeMap;

use dsh_actors::seams::Imported;
use ts_rs::{Config, TS, TypeVisitor};

use crate::{
    calls,
    socket::{ClientMessage, ServerMessage},
};

const PREAMBLE: &str = "// Generated from the server's Rust types; do not edit. To bring it up to date:\n\
     //   scripts/run web --api-types > plugins/web/app/src/api/types.ts\n";

pub struct Types {
    config: Config,
    calls: String,
    declarations: BTreeMap<String, String>,
}

impl Types {
    pub fn call<I: TS + 'static, O: TS + 'static>(&mut self, name: &str) {
        let (input, output) = (I::name(&self.config), O::name(&self.config));
        self.calls += &format!("  {name:?}: {{ input: {input}; output: {output} }};\n");
        self.visit::<I>();
        self.visit::<O>();
    }
}

impl TypeVisitor for Types {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Only a type of our own has a path.
        if T::output_path().is_some() {
            let text = format!("{}export {}", T::docs().unwrap_or_default(), T::decl(&self.config));
            if self.declarations.insert(T::ident(&self.config), text).is_some() {
                return;
            }
        }
        T::visit_generics(self);
        T::visit_dependencies(self);
    }
}

/// The content of the app's `src/api/types.ts`.
pub fn api_types() -> String {
    let config = Config::new().with_large_int("number");
    let mut types = Types { config, calls: String::new(), declarations: BTreeMap::new() };
    calls::describe(&mut types);
    types.visit::<(ClientMessage, ServerMessage, Imported)>();
    let declared = types.declarations.values().flat_map(|text| text.lines().chain([""]));
    let declared: Vec<_> = declared.map(str::trim_end).collect();
    format!("{PREAMBLE}\nexport interface Calls {{\n{}}}\n\n{}", types.calls, declared.join("\n"))
}
