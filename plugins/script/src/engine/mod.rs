//! The script's own process: it gives up all access, then runs one program on QuickJS.

mod confine;
mod imports;
mod typescript;
mod web;

use std::{
    ffi::OsStr,
    io::{BufRead, Write, stdin, stdout},
    process::exit,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use dsh_actors::seams::{Program, Said};
use rquickjs::{Context, Ctx, Function, Module, Object, Runtime, Value, context::EvalOptions};

use crate::runtime::{Life, Order};

pub const FLAG: &str = "--script-engine";
/// Running out of memory is told by this exit code, since by then there may be no room for a message.
pub const OUT_OF_MEMORY: i32 = 3;
const STACK_BYTES: usize = 4 << 20;
/// Where `host.js` listens for rejected promises.
const REJECTION_LISTENER: &str = "__onRejection";

/// Call it first in `main`. It does not return if the process's first argument asks it to run a script.
pub fn run_engine_if_asked(argument: &OsStr) {
    if argument == FLAG {
        if let Err(error) = serve() {
            say(serde_json::to_string(&Said::Failed(format!("{error:#}"))).unwrap_or_default());
        }
        exit(0);
    }
}

fn say(line: String) {
    if writeln!(stdout(), "{line}").is_err() {
        exit(0);
    }
}

fn hear() -> Result<String> {
    let mut line = String::new();
    ensure!(stdin().lock().read_line(&mut line)? > 0, "the harness has gone");
    Ok(line)
}

fn serve() -> Result<()> {
    let order @ Order(limits, _, life) = &serde_json::from_str(&hear()?)?;
    confine::confine(*limits, *life)
        .context("scripts cannot be confined on this system, so none is run")?;
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(usize::from(limits.memory_mb.get()) << 20);
    runtime.set_max_stack_size(STACK_BYTES);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(|ctx, promise, reason, handled| {
        let listener = ctx.globals().get::<_, Function>(REJECTION_LISTENER);
        if listener.and_then(|it| it.call::<_, ()>((promise, reason, handled))).is_err() {
            // With the stack or the heap full, the rejection itself will say so.
            ctx.catch();
        }
    })));
    let files = imports::Files(order.1.clone().into());
    runtime.set_loader(files.clone(), files);
    let context = Context::full(&runtime)?;
    let failure = context.with(|ctx| run(ctx, order));
    // The process is about to end, which frees all at once.
    std::mem::forget((context, runtime));
    failure
}

/// Goes on until the harness hangs up.
fn run<'js>(ctx: Ctx<'js>, Order(limits, program, life): &Order) -> Result<()> {
    let hosted = *life == Life::Hosted;
    let begin_stretch = || if hosted { confine::limit_next_stretch(*limits) } else { Ok(()) };
    let caught = |error| thrown(&ctx, error);
    let prepare = || -> rquickjs::Result<Object<'js>> {
        let host = evaluate(&ctx, "host", include_str!("host.js"))?;
        let prelude = evaluate(&ctx, "prelude", &program.prelude)?;
        let native = Object::new(ctx.clone())?;
        native.set("say", Function::new(ctx.clone(), say)?)?;
        native.set("outOfMemory", Function::new(ctx.clone(), out_of_memory)?)?;
        native.set("web", Function::new(ctx.clone(), web::globals)?)?;
        native.set("traceBack", Function::new(ctx.clone(), typescript::trace_back)?)?;
        native.set("listener", REJECTION_LISTENER)?;
        let Program { name, seed, time, input, .. } = program;
        let start = serde_json::json!([name, seed, time, input, hosted]);
        host.call((native, start.to_string(), prelude))
    };
    begin_stretch()?;
    let script = prepare().map_err(caught)?;
    let method = |name: &str| script.get::<_, Function>(name).map_err(caught);
    if hosted {
        let declare =
            |text: &str| Module::declare(ctx.clone(), &*program.name, text).map_err(caught);
        let (module, done) = compile(program, &program.source, declare)?.eval().map_err(caught)?;
        let exports = module.namespace().map_err(caught)?;
        method("runModule")?.call::<_, ()>((done, exports)).map_err(caught)?;
    } else {
        // The wrapper starts on the source's first line, so that errors name the lines that its author sees.
        let whole = format!("(async () => {{{}\n}})", program.source);
        let body =
            compile(program, &whole, |text| evaluate(&ctx, &program.name, text).map_err(caught))?;
        method("run")?.call::<_, ()>((body,)).map_err(caught)?;
    }
    let (report, resume) = (method("report")?, method("resume")?);
    loop {
        if let Err(job) = ctx.drain_jobs() {
            return Err(caught(ctx.throw(job.into_value(&ctx)?)));
        }
        report.call::<_, ()>(()).map_err(caught)?;
        let reply = hear()?;
        begin_stretch()?;
        resume.call::<_, ()>((reply,)).map_err(caught)?;
    }
}

fn out_of_memory() {
    exit(OUT_OF_MEMORY);
}

fn evaluate<'js>(ctx: &Ctx<'js>, name: &str, source: &str) -> rquickjs::Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some(name.into());
    ctx.eval_with_options(source, options)
}

fn compile<T>(program: &Program, whole: &str, compile: impl Fn(&str) -> Result<T>) -> Result<T> {
    if !program.typescript {
        return compile(whole);
    }
    match typescript::translate(&program.name, whole) {
        Ok(plain) => compile(&plain),
        // QuickJS has the last word on plain JavaScript, but would stumble on the first type.
        Err(fault) => compile(whole).map_err(|_| anyhow!(fault)),
    }
}

fn thrown(ctx: &Ctx<'_>, error: rquickjs::Error) -> anyhow::Error {
    if !error.is_exception() {
        return anyhow!("{error}");
    }
    let value: Value = ctx.catch();
    let field = |key: &str| value.as_object().and_then(|it| it.get::<_, String>(key).ok());
    // QuickJS throws null when it has no room for the error.
    if value.is_null() || field("message").as_deref() == Some("out of memory") {
        out_of_memory();
    }
    let [name, message, stack] =
        ["name", "message", "stack"].map(|key| field(key).unwrap_or_default());
    let frames =
        stack.lines().filter(|frame| !frame.contains("(host:") && !frame.contains("(native)"));
    anyhow!(
        "{name}: {message}{}",
        frames
            .take(5)
            .flat_map(|frame| ["\n".into(), typescript::trace_back(frame.into())])
            .collect::<String>()
    )
}
