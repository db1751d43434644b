//! The supervisor's guarantees, each shown on a small tree of plugins.

use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::*;

seam! {
    pub Counter: CounterProvider = "counter" {
        fn add() -> Result<u32, Stopped>;
        fn explode() -> Result<(), Stopped>;
        fn explode_later() -> Result<(), Stopped>;
        fn hang() -> Result<(), Stopped>;
    }
}

struct Count(u32);

impl CounterProvider for Count {
    fn add(&mut self) -> Reply<Result<u32, Stopped>> {
        self.0 += 1;
        Reply::Now(Ok(self.0))
    }

    fn explode(&mut self) -> Reply<Result<(), Stopped>> {
        panic!("in a handler")
    }

    fn explode_later(&mut self) -> Reply<Result<(), Stopped>> {
        Reply::blocking(|| panic!("in a task"))
    }

    fn hang(&mut self) -> Reply<Result<(), Stopped>> {
        Reply::later(std::future::pending())
    }
}

struct Greeting;

impl Waterfall for Greeting {
    const NAME: &str = "greeting";
    type Input = String;
    type Output = String;
}

#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn note(&self, line: impl Into<String>) {
        self.0.lock().push(line.into());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    /// Notes the plugin's start now, and its stop when it unwinds.
    fn follow(&self, scope: &Scope) {
        self.note(format!("start {}", scope.name()));
        let noted = NoteOnDrop(self.clone(), format!("stop {}", scope.name()));
        scope.defer(async move { drop(noted) });
    }
}

struct NoteOnDrop(Diary, String);

impl Drop for NoteOnDrop {
    fn drop(&mut self) {
        self.0.note(&self.1);
    }
}

fn plugin(
    name: &'static str,
    diary: &Diary,
    start: impl Fn(&Context, &Diary) -> Result<()> + Send + Sync + 'static,
) -> Plugin {
    let diary = diary.clone();
    Plugin::new(name, move |_: NoConfig, cx: &Context| {
        diary.follow(cx);
        start(cx, &diary)
    })
}

fn counter(diary: &Diary) -> Plugin {
    plugin("counter", diary, |cx, _| cx.provide::<Counter>(Box::new(Count(0))).map(drop))
        .provides::<Counter>()
}

fn user(diary: &Diary) -> Plugin {
    plugin("user", diary, |cx, _| cx.inject::<Counter>().map(drop)).injects::<Counter>()
}

/// Runs `test` beside the mounted plugins, with the scope of a plugin that depends on nothing.
fn check(plugins: Vec<Plugin>, test: impl AsyncFnOnce(Kernel, Scope)) -> Result<Vec<String>> {
    let (mounted, handles) = oneshot::channel();
    let mounted = Mutex::new(Some(mounted));
    let probe = Plugin::new("probe", move |_: NoConfig, cx: &Context| {
        mounted.lock().take().map(|mounted| mounted.send((cx.kernel.clone(), cx.scope.clone())));
        Ok(())
    });
    let rows = plugins.into_iter().chain([probe]).map(|plugin| Row {
        id: plugin.name.into(),
        plugin,
        config: Value::Null,
    });
    let launch =
        Launch { home: "/nowhere".into(), user_home: None, cwd: "/".into(), flags: Vec::new() };
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let heard = warnings.clone();
    let mut run =
        Box::pin(Kernel::run(rows.collect(), launch, move |warning| heard.lock().push(warning)));
    let test = async {
        let Ok((kernel, scope)) = handles.await else { return };
        scope.settled().await;
        test(kernel.clone(), scope).await;
        kernel.exit(Ok(0));
    };
    block_on(async {
        tokio::select! {
            ended = &mut run => ended,
            () = test => run.await,
        }
    })??;
    Ok(std::mem::take(&mut *warnings.lock()))
}

fn status(kernel: &Kernel, id: &str) -> PluginStatus {
    kernel.status().into_iter().find(|row| row.id == id).unwrap()
}

#[test]
fn a_panic_gives_fresh_state_at_the_same_address_and_keeps_queued_mail() {
    check(vec![counter(&Diary::default())], async |kernel, scope| {
        let counter = scope.lookup::<Counter>().unwrap();
        assert_eq!((counter.add().await, counter.add().await), (Ok(1), Ok(2)));
        let (exploded, queued) = (counter.explode(), counter.add());
        assert_eq!((exploded.await, queued.await), (Err(Stopped("counter".into())), Ok(1)));
        assert!(counter.explode_later().await.is_err());
        assert_eq!(counter.add().await, Ok(1));
        assert_eq!(status(&kernel, "counter").restarts, 2);
    })
    .unwrap();
}

#[test]
fn dependants_start_after_restart_with_and_stop_before_their_provider() {
    let diary = Diary::default();
    let plugins = vec![user(&diary), plugin("bystander", &diary, |_, _| Ok(())), counter(&diary)];
    check(plugins, async |_, scope| {
        assert_eq!(diary.take(), ["start bystander", "start counter", "start user"]);
        scope.lookup::<Counter>().unwrap().explode().await.unwrap_err();
        scope.settled().await;
        assert_eq!(diary.take(), ["stop user", "stop counter", "start counter", "start user"]);
    })
    .unwrap();
    assert_eq!(diary.take(), ["stop user", "stop counter", "stop bystander"]);
}

#[test]
fn a_plugin_that_keeps_panicking_fails_and_its_mail_is_refused() {
    let diary = Diary::default();
    let warnings = check(vec![counter(&diary), user(&diary)], async |kernel, scope| {
        let counter = scope.lookup::<Counter>().unwrap();
        for _ in 0..6 {
            counter.explode().await.unwrap_err();
        }
        counter.add().await.unwrap_err();
        scope.settled().await;
        assert!(matches!(status(&kernel, "counter").state, PluginState::Failed { .. }));
        assert_eq!(status(&kernel, "user").state, PluginState::Waiting);
    });
    assert_eq!(
        warnings.unwrap(),
        [
            "the plugin counter failed, and is left out: it was restarted too often, and last panicked: in a handler"
        ]
    );
}

#[test]
fn unloading_undoes_everything_in_reverse_and_loading_brings_dependants_back() {
    let diary = Diary::default();
    let busy = plugin("busy", &diary, |cx, diary| {
        cx.register(NoteOnDrop(diary.clone(), "registration".into()));
        let task = NoteOnDrop(diary.clone(), "task".into());
        cx.spawn(async move {
            let _task = task;
            std::future::pending().await
        });
        let in_child = NoteOnDrop(diary.clone(), "child scope".into());
        cx.child().defer(async move { drop(in_child) });
        cx.defer(async { panic!("a disposer that fails stops no other") });
        Ok(())
    });
    check(vec![counter(&diary), busy.injects::<Counter>()], async |kernel, scope| {
        diary.take();
        kernel.unload("counter");
        scope.settled().await;
        assert_eq!(
            diary.take(),
            ["child scope", "task", "registration", "stop busy", "stop counter"]
        );
        assert!(kernel.status().iter().all(|row| row.registered.is_empty()));
        assert!(scope.lookup::<Counter>().is_none());

        kernel.load("counter");
        scope.settled().await;
        assert_eq!(diary.take(), ["start counter", "start busy"]);
    })
    .unwrap();
}

#[test]
fn slow_work_blocks_no_mail_and_a_dropped_answer_loses_no_command() {
    check(vec![counter(&Diary::default())], async |kernel, scope| {
        let counter = scope.lookup::<Counter>().unwrap();
        let hung: Vec<_> = (0..100).map(|_| counter.hang()).collect();
        drop(counter.add());
        assert_eq!(counter.add().await, Ok(2));
        kernel.unload("counter");
        assert!(futures_util::future::join_all(hung).await.iter().all(Result::is_err));
    })
    .unwrap();
}

#[test]
fn hooks_keep_their_rows_order_across_a_restart_and_a_panic_is_blamed_on_its_plugin() {
    let diary = Diary::default();
    let wrapper = |name| {
        plugin(name, &diary, move |cx, _| {
            cx.around(Greeting, move |input: String, next| async move {
                assert!(!input.starts_with(name));
                if input == "decide" {
                    Ok(name.into())
                } else {
                    next.run(format!("{input} {name}")).await
                }
            });
            Ok(())
        })
    };
    check(vec![wrapper("outer"), wrapper("inner")], async |kernel, scope| {
        let greet = |input: &str| {
            scope.waterfall(Greeting, input.to_owned(), |input| async move { Ok(input + "!") })
        };
        assert_eq!(greet("decide").await.unwrap(), "outer");
        for culprit in ["inner", "outer"] {
            assert_eq!(
                greet(culprit).await.unwrap_err().downcast::<Stopped>().unwrap(),
                Stopped(culprit.into())
            );
            scope.settled().await;
            assert_eq!(status(&kernel, culprit).restarts, 1);
            assert_eq!(greet("hi").await.unwrap(), "hi outer inner!");
        }
    })
    .unwrap();
}

#[test]
fn a_child_actor_restarts_alone_until_its_budget_is_spent() {
    check(Vec::new(), async |kernel, scope| {
        let (gave_up, verdict) = oneshot::channel();
        let child = scope.supervise(|_, _| Count(0), |panic| drop(gave_up.send(panic)));
        for _ in 0..6 {
            assert_eq!(child.ask(Count::add).await, Ok(Ok(1)));
            child.ask(Count::explode).await.unwrap_err();
        }
        assert_eq!(verdict.await.unwrap(), "panicked: in a handler");
        child.ask(Count::add).await.unwrap_err();
        assert_eq!(status(&kernel, "probe").restarts, 0);
    })
    .unwrap();
}

#[test]
fn a_front_end_that_cannot_run_ends_the_process_with_the_root_cause() {
    let diary = Diary::default();
    let broken = plugin("counter", &diary, |_, _| bail!("no fingers")).provides::<Counter>();
    let error = check(vec![broken, user(&diary).essential()], async |_, _| {}).unwrap_err();
    assert_eq!(error.to_string(), "user needs the seam counter, but counter failed: no fingers");
}

fn row(id: &str, plugin: &Plugin) -> Row {
    Row { id: id.into(), plugin: plugin.clone(), config: Value::Null }
}

#[test]
fn a_user_of_a_seam_goes_on_while_its_provider_is_swapped_between_steps() {
    let diary = Diary::default();
    let lasting = plugin("lasting", &diary, |_, _| Ok(())).uses::<Counter>().essential();
    let provider = counter(&diary);
    let probe = Plugin::new("probe", |_: NoConfig, _| Ok(()));
    check(vec![provider.clone(), lasting.clone()], async |kernel, scope| {
        let rows = |first| [first, vec![row("lasting", &lasting), row("probe", &probe)]].concat();
        let counter = scope.lookup::<Counter>().unwrap();
        assert_eq!(counter.add().await, Ok(1));
        diary.take();
        let _hold = scope.hold("a step").await;
        let swapped = kernel.recompose(rows(vec![row("other", &provider)]));
        scope.settled().await;
        assert_eq!(counter.add().await, Ok(2));
        let _aside = scope.stand_aside("a step");
        swapped.await.unwrap();
        assert_eq!(diary.take(), ["stop counter", "start other"]);
        assert_eq!(counter.add().await, Ok(1));

        let broken = plugin("broken", &diary, |_, _| bail!("no fingers")).provides::<Counter>();
        let refusal = kernel.recompose(rows(vec![row("broken", &broken)])).await.unwrap_err();
        assert_eq!(refusal.to_string(), "broken failed: no fingers");
        kernel.recompose(rows(Vec::new())).await.unwrap_err();
        assert_eq!(diary.take(), ["stop other", "start broken", "stop broken", "start other"]);
        assert_eq!(counter.add().await, Ok(1));
    })
    .unwrap();
}

#[test]
fn a_thousand_reloads_leave_no_task_entry_or_reference() {
    let token = Arc::new(());
    let held = token.clone();
    let busy = Plugin::new("busy", move |_: NoConfig, cx: &Context| {
        cx.register(held.clone());
        cx.child().spawn(std::future::pending());
        cx.provide::<Counter>(Box::new(Count(0))).map(drop)
    });
    let busy = busy.provides::<Counter>();
    let probe = row("probe", &Plugin::new("probe", |_: NoConfig, _| Ok(())));
    check(Vec::new(), async |kernel, scope| {
        let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
        let before = (tasks(), Arc::strong_count(&token));
        for _ in 0..1000 {
            kernel.recompose(vec![probe.clone(), row("busy", &busy)]).await.unwrap();
            assert_eq!(scope.lookup::<Counter>().unwrap().add().await, Ok(1));
            kernel.recompose(vec![probe.clone()]).await.unwrap();
        }
        assert_eq!((tasks(), Arc::strong_count(&token)), before);
        assert_eq!((kernel.status().len(), scope.registry().owned_by("busy").len()), (1, 0));
    })
    .unwrap();
}
