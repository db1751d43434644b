//! Archives and logs that are small as files, and unpack to more than an import takes.

use dsh_store::Naming;

use super::*;

const MIB: usize = 1 << 20;

/// Packed pieces can be joined and repeated, and unpack as one stream.
fn packed(content: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(content.as_ref(), 1).unwrap()
}

fn import(world: &World, name: &str, header: Value, rest: Vec<u8>) -> String {
    world.write(name, [packed(format!("{header}\n")), rest].concat());
    run(world, &["import", name])
}

fn archive(world: &World, rest: Vec<u8>) -> String {
    import(world, "a.dsh", json!({"format": "dsh-session", "version": 1}), rest)
}

/// Imports a snapshot in which each folder has the next `width` times, and the last has one file so.
fn snapshot(world: &World, levels: usize, width: usize, file_bytes: usize) -> String {
    let mut objects = Vec::new();
    let mut add = |naming: Naming, content: Vec<u8>| {
        objects.extend(format!("{}\n", json!({"named": [naming, content.len()]})).into_bytes());
        objects.extend_from_slice(&content);
        naming.hash(&content).to_string()
    };
    let (mut mode, mut hash) = ("100644", add(Naming::GitBlob, vec![b'x'; file_bytes]));
    for _ in 0..levels {
        let byte = |at: usize| u8::from_str_radix(&hash[2 * at..][..2], 16).unwrap();
        let id: Vec<u8> = (0..20).map(byte).collect();
        let entry = |name: usize| [format!("{mode} {name:04}\0").into_bytes(), id.clone()].concat();
        let listing: Vec<u8> = (0..width).flat_map(entry).collect();
        (mode, hash) = ("40000", add(Naming::GitListing, listing));
    }
    let events = [
        json!({"event": {"member": 0, "seq": 0, "time": 0, "type": "session/start", "data": {"cwd": "/"}}}),
        json!({"event": {"member": 0, "seq": 1, "time": 0, "type": "workspace/snapshot", "data": {"tree": hash}}}),
    ];
    let events = packed(format!("{}\n{}\n", events[0], events[1]));
    archive(world, [events, packed(objects), packed("{\"end\":{}}\n")].concat())
}

#[test]
fn an_archive_is_refused_past_its_limit() {
    check_at_and_past(&[("Nesting in an imported", "nested too deeply", |world, n| {
        snapshot(world, n, 1, 0)
    })]);
    check_past(&[
        ("One file in an archive", "a file over the limit", |world, n| {
            archive(world, packed(format!("{}\n", json!({"blob": n}))))
        }),
        ("An archive's sessions", "over the limit", |world, n| {
            let start = |member: usize| {
                let (link, data) = ((member > 0).then_some([0, 0]), json!({"cwd": "/"}));
                let event = json!({"member": member, "link": link, "seq": 0, "time": 0, "type": "session/start", "data": data});
                format!("{}\n", json!({"event": event}))
            };
            archive(world, packed((0..n).map(start).collect::<String>()))
        }),
        ("Entries of an imported", "unpacks to more than", |world, n| {
            snapshot(world, 2, n.isqrt(), 0)
        }),
        ("An archive's files", "unpacks to more than", |world, n| {
            snapshot(world, 2, (n / MIB).isqrt() + 1, MIB)
        }),
        // A line may be a little longer than its record.
        ("An event", "an event over the limit", |world, n| {
            archive(world, packed(padded("", n + 1024) + "\n"))
        }),
    ]);
}

#[test]
fn a_log_that_unpacks_without_end_is_refused() {
    check_past(&[("A log of the original", "it is over the limit", |world, n| {
        let header =
            json!({"type": "session", "version": 4, "id": "s", "createdAt": 1, "cwd": "/"});
        let lines = packed("x".repeat(MIB) + "\n").repeat(n.div_ceil(MIB));
        import(world, "session.jsonl.zstd", header, lines)
    })]);
}
