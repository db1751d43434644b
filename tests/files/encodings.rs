//! Files in legacy encodings, and names with characters that a model cannot type.

use super::*;

#[test]
fn a_legacy_encoding_is_read_searched_and_kept() {
    // The bytes are Python's: each comment, then the word that replaces its last.
    type Case = (&'static str, &'static [u8], &'static str, &'static str, &'static [u8]);
    let cases: [Case; 3] = [
        (
            "订单总价，含税",
            b"\xb6\xa9\xb5\xa5\xd7\xdc\xbc\xdb\xa3\xac\xba\xac\xcb\xb0",
            "含税",
            "折扣",
            b"\xb6\xa9\xb5\xa5\xd7\xdc\xbc\xdb\xa3\xac\xd5\xdb\xbf\xdb",
        ),
        (
            "注文の合計を表示する",
            b"\x92\x8d\x95\xb6\x82\xcc\x8d\x87\x8c\x76\x82\xf0\x95\x5c\x8e\xa6\x82\xb7\x82\xe9",
            "表示する",
            "計算する",
            b"\x92\x8d\x95\xb6\x82\xcc\x8d\x87\x8c\x76\x82\xf0\x8c\x76\x8e\x5a\x82\xb7\x82\xe9",
        ),
        (
            "Итоговая цена заказа",
            b"\xc8\xf2\xee\xe3\xee\xe2\xe0\xff\x20\xf6\xe5\xed\xe0\x20\xe7\xe0\xea\xe0\xe7\xe0",
            "заказа",
            "товара",
            b"\xc8\xf2\xee\xe3\xee\xe2\xe0\xff\x20\xf6\xe5\xed\xe0\x20\xf2\xee\xe2\xe0\xf0\xe0",
        ),
    ];
    check_each(&cases, |(text, before, old, new, after)| {
        let world = World::new();
        let file = |comment: &[u8]| [b"// ", comment, b"\r\nint total;\r\n"].concat();
        ["a.c", "b.c"].iter().for_each(|name| drop(world.write(name, file(before))));
        let whole = format!("// {}\nint total;\n", text.replace(old, new));
        let replies = [
            read("a.c"),
            grep(old),
            grep("^//"),
            edit("a.c", old, new),
            read("b.c"),
            write("b.c", &whole),
        ];
        let results = world.play(&[], replies);
        assert_eq!(results[0], format!("1: // {text}\n2: int total;"));
        results[1..3].iter().for_each(|found| has(found, &format!("a.c\n  1: // {text}\n")));
        assert_eq!([bytes(&world, "a.c"), bytes(&world, "b.c")], [file(after), file(after)]);
    });
}

#[test]
fn a_name_that_only_looks_the_same_finds_its_file() {
    let world = World::new();
    let (stored, typed) =
        ("Ada\u{2019}s cafe\u{301}/note 9.15\u{202f}PM.txt", "Ada's café/note 9.15 PM.txt");
    world.write(stored, "old");
    ["a\u{a0}b", "a\u{202f}b"].iter().for_each(|name| drop(world.write(name, "either")));
    let results = world.play(&[], [read(typed), edit(typed, "old", "new"), read("a b")]);
    assert_eq!((&*results[0], world.read(stored)), ("1: old", "new".into()));
    assert!(!world.exists("Ada's café"));
    has(&results[2], "does not exist");
}

#[test]
fn a_file_that_mixes_two_encodings_keeps_every_byte_that_is_not_edited() {
    let world = World::new();
    let file = |word: &str| [format!("café {word}\nma").as_bytes(), b"\xF1ana\n"].concat();
    world.write("a.txt", file("one"));
    let results = world.play(&[], [read("a.txt"), grep("one"), edit("a.txt", "one", "two")]);
    has(&results[1], "1: caf");
    assert_eq!(bytes(&world, "a.txt"), file("two"));
}

#[test]
fn a_large_file_is_edited_in_the_encoding_that_it_was_read_in() {
    let world = World::new();
    let rest = "a line\n".repeat(200_000);
    let file = |word: &str| [format!("{word}\n{rest}").as_bytes(), b"\x92\n"].concat();
    world.write("a.txt", file("garçon"));
    world.play(&[], [read("a.txt"), edit("a.txt", "garçon", "élève")]);
    assert!(bytes(&world, "a.txt") == file("élève"));
}
