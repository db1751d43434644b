//! What a capture makes of awkward bytes, however they are split.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use dsh_actors::seams::Spills;

use super::*;

const KEY: &str = "sk-made-up-0123456789abcdef";

struct Plain;

impl Spills for Plain {
    fn create(&self, file: &Path, _: u64) -> io::Result<()> {
        File::create_new(file).map(drop)
    }

    fn append(&self, file: &Path, text: &str) -> io::Result<()> {
        File::options().append(true).open(file)?.write_all(text.as_bytes())
    }
}

fn capture(folder: &Path, shown: usize, spilled: usize) -> Capture {
    let secrets = Secrets::default();
    secrets.add(KEY);
    Capture::new(
        secrets,
        Limits { shown, spilled, spill_folder: folder.into(), spills: Arc::new(Plain) },
        0,
    )
}

fn push_in_pieces(capture: &Capture, mut bytes: &[u8], rng: &mut fastrand::Rng) {
    while let Some(piece) = bytes.split_off(..rng.usize(1..12).min(bytes.len().max(1))) {
        capture.push(piece);
    }
}

#[test]
fn bytes_become_the_same_plain_text_however_they_are_split() {
    let cases: &[(&[u8], &str)] = &[
        (b"\x1b[1;31mred\x1b[0m \x1b(Bplain\x1b[?25l", "red plain"),
        (b"\x1b]0;title\x07a\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\", "alink"),
        (b"\x1b]never closed\nnext", "\nnext"),
        (b"a\r\n\r\nb\r\r\n\r10%\r20%\n", "a\n\nb\n10%\n20%\n"),
        (b"a\0b\x07\x08\x7f\tc\xc2\x9b", "a␀b\tc"),
        ("mañana 🦀".as_bytes(), "mañana 🦀"),
        (b"ma\xf1ana \xf0\x9f", "ma\u{fffd}ana \u{fffd}"),
        (b"sk-made-\x1b[1mup\x1b[0m-0123456789abcdef!", "[secret removed by dsh]!"),
        (b"sk-sk-made-up-012", "sk-sk-made-up-012"),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for (bytes, text) in cases {
        for _ in 0..50 {
            let capture = capture(Path::new("unused"), 1000, 0);
            push_in_pieces(&capture, bytes, &mut rng);
            assert_eq!(capture.finish(), *text);
        }
    }
}

#[test]
fn no_cut_and_no_spill_holds_a_piece_of_a_secret() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let folder = tempfile::tempdir().unwrap();
        let input: String = (0..40).map(|_| "é".repeat(rng.usize(..9)) + KEY).collect();
        let (shown, spilled) = (rng.usize(30..300), rng.usize(..2000));
        let capture = capture(folder.path(), shown, spilled);
        push_in_pieces(&capture, input.as_bytes(), &mut rng);
        let (text, whole) = (capture.finish(), input.replace(KEY, Secrets::PLACEHOLDER));

        let [head, _, tail] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
        assert!(whole.starts_with(head) && whole.ends_with(tail), "{text}");
        assert!((shown - 2..=shown).contains(&(head.len() + tail.len())));
        let spill = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
        let saved = std::fs::read_to_string(spill).unwrap();
        assert_eq!(saved, whole[..whole.floor_char_boundary(spilled)]);
    }
}

#[test]
fn a_reader_between_two_halves_of_a_secret_sees_neither() {
    for cut in 0..KEY.len() {
        let capture = capture(Path::new("unused"), 1000, 0);
        capture.push(format!("<{}", &KEY[..cut]).as_bytes());
        let first = capture.take();
        assert_eq!(first, format!("<{}", &KEY[..if cut <= HARMLESS_START { cut } else { 0 }]));
        capture.push(format!("{}>", &KEY[cut..]).as_bytes());
        assert_eq!(capture.take(), "[secret removed by dsh]>");
    }
}

#[test]
fn a_prompt_that_ends_as_a_secret_starts_is_shown_whole_and_once() {
    let capture = capture(Path::new("unused"), 1000, 0);
    capture.push(b"address");
    assert_eq!(capture.take(), "address");
    capture.push(b"k");
    assert_eq!(capture.take(), "k");
    capture.push(b"ip");
    assert_eq!(capture.finish(), "ip");
}

#[test]
fn skipping_a_flood_leaves_no_end_of_a_secret() {
    let folder = tempfile::tempdir().unwrap();
    let capture = capture(folder.path(), 300, 0);
    capture.push(&[b'x'; 400]);
    capture.push(&vec![b'x'; BACKLOG - 5]);
    capture.push(KEY.as_bytes());
    capture.push(&vec![7; BACKLOG]);
    capture.push(format!("{} end", " ".repeat(40)).as_bytes());
    let text = capture.finish();
    assert!(text.ends_with(" end") && !text.contains("cdef"), "{text}");
}

#[test]
fn a_spill_that_cannot_be_written_still_leaves_the_start_and_the_end() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let capture = capture(file.path(), 9, 100);
    capture.push(b"0123456789abcdef");
    let text = capture.finish();
    assert!(text.starts_with("012\n[output truncated; it could not be saved in"), "{text}");
    assert!(text.ends_with("]\nabcdef"), "{text}");
}
