//! What storage must do, checked on each of its providers.

use std::sync::Arc;

use dsh::{
    actors::{Kernel, Launch, NoConfig, Plugin, Row, block_on, seams::Journal},
    events::{Event, Member, Notice, ROOT, Seq, SessionEvent},
    projections::{OwnFold, Projection},
};
use dsh_store::{Append, Holder, Link, Reader, Store, StoreError};
use parking_lot::Mutex;

use crate::{
    support::*,
    web::{server::Server, tab::Tab},
};

fn on_each(check: impl Fn(Store)) {
    let world = World::new();
    check(dsh_store::on_disk(&world.home));
    check(dsh_store::in_memory());
}

fn append(member: u32, seq: u64, link: Option<Link>) -> Append {
    let record = format!("{member}:{seq}").into();
    Append { member: Member::new(member), seq: Seq::new(seq), record, link }
}

fn all_of(reader: &Reader) -> String {
    let mut records = Vec::new();
    let collect = |_, record: &[u8]| {
        records.push(String::from_utf8(record.into()).unwrap());
        Ok::<_, StoreError>(())
    };
    reader.scan(Seq::ALL, collect).unwrap();
    records.join(" ")
}

#[test]
fn a_tree_keeps_its_sessions_and_the_order_of_their_appends() {
    on_each(|store| {
        let claim = store.create(&"a".into()).unwrap();
        assert!(matches!(store.tree(&"a".into()).unwrap().read(), Err(StoreError::NoSession(_))));
        let writer = claim.create_journal().unwrap();
        writer.append(&[append(0, 0, None), append(0, 1, None)], true).unwrap();
        let (early, stamp) = (store.tree(&"a".into()).unwrap().read().unwrap(), claim.stamp());
        let inheriting = append(1, 2, Some(Link { parent: ROOT, start: Seq::new(2) }));
        writer.append(&[inheriting, append(0, 2, None), append(1, 3, None)], true).unwrap();
        early.catch_up().unwrap();
        assert_eq!((all_of(&early), early.end().unwrap()), ("0:0 0:1 0:2".into(), Seq::new(3)));
        assert_ne!(claim.stamp(), stamp);
        drop(writer);
        claim.open_journal().unwrap().append(&[append(0, 3, None)], true).unwrap();

        let child = store.tree(&"a.1".into()).unwrap().read().unwrap();
        assert_eq!((all_of(&child), child.start()), ("0:0 0:1 1:2 1:3".into(), Seq::new(2)));
        assert_eq!(child.get(Seq::new(1)).unwrap().unwrap(), b"0:1");
        assert_eq!(
            Vec::from_iter(child.runs().unwrap().iter().map(|it| it.0.get())),
            [0, 1, 0, 1, 0]
        );
        assert!(
            child.last_member().unwrap() == Member::new(1)
                && child.relative(Member::new(2)).is_err()
        );
    });
}

#[test]
fn a_gap_is_damage() {
    on_each(|store| {
        let claim = store.create(&"a".into()).unwrap();
        let writer = claim.create_journal().unwrap();
        writer.append(&[append(0, 0, None), append(0, 2, None)], true).unwrap();
        assert!(matches!(writer.scan(Seq::ALL, |_, _| Ok(())), Err(StoreError::Damaged { .. })));
    });
}

#[test]
fn a_tree_has_one_holder_and_tells_a_crash_from_a_release() {
    on_each(|store| {
        let (claim, tree) = (store.create(&"a".into()).unwrap(), store.tree(&"a".into()).unwrap());
        assert!(store.create(&"a".into()).is_err() && tree.holder() == Holder::Live);
        assert!(matches!(tree.clone().claim(), Err(StoreError::Held { .. })));
        assert!(matches!(tree.clone().remove(), Err(StoreError::Held { .. })));
        drop(claim);
        wait_until("it looks crashed", || tree.holder() == Holder::Dead);
        tree.clone().claim().unwrap().release();
        assert_eq!(tree.holder(), Holder::Nobody);
        tree.remove().unwrap();
        assert!(store.trees().unwrap().is_empty());
        assert!(matches!(store.create(&"../a b".into()), Err(StoreError::BadId(_))));
    });
}

#[test]
fn a_staged_tree_appears_whole_with_its_notes_or_not_at_all() {
    on_each(|store| {
        store.stage(&"dropped".into()).unwrap().discard().unwrap();
        let claim = store.stage(&"draft".into()).unwrap();
        let writer = claim.create_journal().unwrap();
        writer.load(&[append(0, 0, None)]).and_then(|()| writer.tidy()).unwrap();
        drop(writer);
        claim.write_summary(&"summary").and(claim.write_checkpoint(ROOT, b"state")).unwrap();
        assert!(store.is_staging() && store.trees().unwrap().is_empty());
        claim.publish(&"a".into()).unwrap();

        let [tree] = &store.trees().unwrap()[..] else { panic!("one tree was published") };
        assert_eq!((tree.id().as_str(), &*all_of(&tree.read().unwrap())), ("a", "0:0"));
        assert_eq!(
            (tree.summary(), tree.checkpoint(ROOT)),
            (Some("summary".to_owned()), Some(b"state".into()))
        );
        assert!(!store.is_staging() && tree.checkpoint(Member::new(1)).is_none());
    });
}

#[test]
fn a_blob_is_named_by_its_content_alone() {
    on_each(|store| {
        let id = store.put_blob(b"picture").unwrap();
        assert_eq!(id.as_str(), blake3::hash(b"picture").to_string());
        assert_eq!(store.blob(&id).unwrap(), b"picture");
        assert!(store.blob(&blake3::hash(b"other").to_string().into()).is_err());
    });
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Notices {
    count: usize,
    /// How many this process has folded.
    #[serde(skip)]
    read: usize,
}

impl Projection for Notices {
    fn apply(&mut self, event: &SessionEvent) {
        if let Event::Notice(_) = event.event {
            (self.count, self.read) = (self.count + 1, self.read + 1);
        }
    }
}

impl OwnFold for Notices {
    const NAME: &str = "notices/1";
}

#[test]
fn a_plugins_own_fold_goes_on_from_its_checkpoint() {
    on_each(|store| {
        let (world, seen) = (World::new(), Arc::new(Mutex::new(Vec::new())));
        for is_wanted in [true, false, true] {
            let report = seen.clone();
            let probe = Plugin::new("probe", move |_: NoConfig, cx| {
                let (journal, kernel, seen) =
                    (cx.inject::<Journal>()?, cx.kernel.clone(), report.clone());
                cx.spawn(async move {
                    let session = journal.create("a".into(), "/".into()).await.unwrap();
                    session.append(Event::Notice(Notice { text: "x".repeat(200_000) })).unwrap();
                    if is_wanted {
                        let fold = session.fold::<Notices>().await.unwrap();
                        session.notify("short").unwrap();
                        seen.lock().push(fold.read(|it| (it.count, it.read)));
                    }
                    kernel.exit(Ok(0));
                });
                Ok(())
            });
            let own = store.clone();
            let credentials =
                dsh::built_in_plugins().into_iter().find(|it| it.name == "credentials").unwrap();
            let plugins = [
                credentials,
                dsh_journal::plugin_on("journal", move |_| own.clone()),
                probe.injects::<Journal>(),
            ];
            let rows =
                plugins.map(|plugin| Row { id: plugin.name.into(), plugin, config: Value::Null });
            let launch = Launch {
                home: world.home.clone(),
                user_home: None,
                cwd: world.workspace.clone(),
                flags: Vec::new(),
            };
            block_on(Kernel::run(rows.into(), launch, drop)).unwrap().unwrap();
        }
        assert_eq!(*seen.lock(), [(2, 2), (5, 3)]);
    });
}

#[test]
fn replacing_the_row_journal_replaces_storage_for_front_ends_and_commands() {
    let (world, model) = (World::new(), Model::playing([bash("touch made")]));
    world.play(&[], [bash("echo kept > old")]);
    let on_disk = world.session();
    world.patch("- {id: journal, use: journal-memory}");
    assert!(world.sessions().is_empty());

    let server = Server::start(&world, &model);
    server.say("a", "Go");
    let mut tab = Tab::open(&server, "a");
    tab.until_turns(1);
    let last = tab.cursor["next"].as_u64().unwrap() - 1;
    let fork = server.call("session/fork", json!({"session": "a", "seq": last}));
    assert_has(&json!(server.chat(fork["id"].as_str().unwrap())).to_string(), &["touch made"]);
    assert_eq!(dsh_store::paths_in(&world.home.join("journals")).len(), 1);
    drop(server);

    world.dsh(&["gc"]).ok();
    world.patch("");
    assert_has(&world.dsh(&["changes", &on_disk]).ok(), &["+kept"]);
}
