//! Gives a hosted module the files that came with it, as ES modules, CommonJS or JSON.

use std::rc::Rc;

use dsh_actors::seams::Program;
use rquickjs::{
    Ctx, Error, Function, Module, Object, Result,
    context::EvalOptions,
    loader::{ImportAttributes, Loader, Resolver},
};

use super::typescript::translate;

/// Where `commonjs.js` keeps itself.
const COMMONJS: &str = "__commonJs";

#[derive(Clone)]
pub struct Files(pub Rc<Program>);

impl Files {
    fn link(&self, from: &str, specifier: &str) -> Option<String> {
        let Program { name, imports, .. } = &*self.0;
        let found = imports.links.get(if from == name { "" } else { from })?.get(specifier)?;
        Some(if found.is_empty() { name } else { found }.clone())
    }

    fn text(&self, name: &str) -> &str {
        self.0.imports.files.get(name).map_or("", String::as_str)
    }

    /// The text of an ES module that exports what the file does, or `None` if the file is one.
    fn facade<'js>(&self, ctx: &Ctx<'js>, name: &str) -> Result<Option<String>> {
        if !ctx.globals().contains_key(COMMONJS)? {
            let (native, [links, texts, sources]) =
                (Object::new(ctx.clone())?, std::array::from_fn(|_| self.clone()));
            let link = move |from: String, specifier: String| links.link(&from, &specifier);
            let text = move |name: String| texts.text(&name).to_owned();
            let compile = move |ctx: Ctx<'js>, name: String| -> Result<Function<'js>> {
                let text = sources.text(&name);
                let remark = if text.starts_with("#!") { "//" } else { "" };
                let mut options = EvalOptions::default();
                (options.filename, options.strict) = (Some(name), false);
                let head = "(process, global) => function (exports, require, module) {";
                ctx.eval_with_options(format!("{head}{remark}{text}\n}}"), options)
            };
            native.set("link", Function::new(ctx.clone(), link)?)?;
            native.set("text", Function::new(ctx.clone(), text)?)?;
            native.set("compile", Function::new(ctx.clone(), compile)?)?;
            let install = super::evaluate(ctx, "host", include_str!("commonjs.js"))?;
            install.call::<_, ()>((native, COMMONJS))?;
        }
        ctx.globals().get::<_, Object>(COMMONJS)?.get::<_, Function>("facade")?.call((name,))
    }
}

impl Resolver for Files {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let missing = || Error::new_resolving_message(base, name, "could not load module");
        self.link(base, name).ok_or_else(missing)
    }
}

impl Loader for Files {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let text = self.text(name);
        let declare = |text: &str| Module::declare(ctx.clone(), name, text);
        let unreadable = |why: String| Error::new_loading_message(name, why);
        match name.rsplit('.').next() {
            Some("mjs") => declare(text),
            Some("ts" | "mts") => declare(&translate(name, text).map_err(unreadable)?),
            _ => declare(self.facade(ctx, name)?.as_deref().unwrap_or(text)),
        }
    }
}
