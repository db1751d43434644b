//! Edits of generated files, checked byte by byte against what the generator knows of them.

use dsh_actors::seams::Secrets;
use fastrand::Rng;

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    Latin1,
    Utf16Le,
    Utf16Be,
}

const ENCODINGS: [(Encoding, &[u8]); 5] = [
    (Encoding::Utf8, b""),
    (Encoding::Utf8, b"\xEF\xBB\xBF"),
    (Encoding::Latin1, b""),
    (Encoding::Utf16Le, b"\xFF\xFE"),
    (Encoding::Utf16Be, b"\xFE\xFF"),
];

/// Written apart from the code under test.
fn encode(encoding: Encoding, text: &str) -> Vec<u8> {
    match encoding {
        Encoding::Utf8 => text.into(),
        Encoding::Latin1 => text.chars().map(|c| u8::try_from(c).unwrap()).collect(),
        Encoding::Utf16Le => {
            text.encode_utf16().flat_map(|it| [it as u8, (it >> 8) as u8]).collect()
        }
        Encoding::Utf16Be => {
            text.encode_utf16().flat_map(|it| [(it >> 8) as u8, it as u8]).collect()
        }
    }
}

fn words(rng: &mut Rng, encoding: Encoding) -> String {
    let wide = if encoding == Encoding::Latin1 { 0 } else { 2 };
    let pieces = &["a", "bc", " ", "\t", "ñ", "é", "{", "日本", "🦀"][..7 + wide];
    (0..rng.usize(..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn edit(bytes: &[u8], old: &str, new: &str, all: bool) -> Result<Vec<u8>, String> {
    let replacement = Replacement::new(old, new, all).map_err(|error| error.message)?;
    let edited = replacement.apply(&Document::new(bytes), &Secrets::default());
    edited.map(|(bytes, _)| bytes).map_err(|error| error.message)
}

#[test]
fn an_edit_changes_the_lines_asked_for_and_no_other_byte() {
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let (encoding, mark) = ENCODINGS[rng.usize(..ENCODINGS.len())];
        let crlf_share = [0.0, 0.5, 1.0][rng.usize(..3)];
        let mut lines: Vec<(String, &str)> = (0..rng.usize(2..12))
            .map(|n| {
                let ending = if rng.f64() < crlf_share { "\r\n" } else { "\n" };
                (format!("<{n}ñ{}", words(&mut rng, encoding)), ending)
            })
            .collect();
        if rng.bool() {
            lines.last_mut().unwrap().1 = "";
        }
        let file = |lines: &[(String, &str)]| {
            let text: String = lines.iter().map(|(line, end)| format!("{line}{end}")).collect();
            [mark, &encode(encoding, &text)].concat()
        };
        let first = rng.usize(..lines.len());
        let span = first..rng.usize(first..lines.len()) + 1;
        let mut edited = lines.clone();
        let surely = rng.usize(span.clone());
        for n in span.clone().filter(|n| *n == surely || rng.bool()).collect::<Vec<_>>() {
            edited[n].0 = format!("<{n}!{}", words(&mut rng, encoding));
        }
        let mut typed = |lines: &[(String, &str)]| {
            let lines: Vec<&str> = lines[span.clone()].iter().map(|(line, _)| &**line).collect();
            lines.join(if rng.bool() { "\r\n" } else { "\n" })
        };
        let result = edit(&file(&lines), &typed(&lines), &typed(&edited), false);
        assert_eq!(result, Ok(file(&edited)), "seed {seed}");
    }
}

#[test]
fn any_replacement_in_a_file_of_one_ending_equals_plain_replacement() {
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let (encoding, mark) = ENCODINGS[rng.usize(..ENCODINGS.len())];
        let ending = if rng.bool() { "\r\n" } else { "\n" };
        let mut lines = |most| {
            let lines: Vec<_> =
                (0..rng.usize(1..most)).map(|_| words(&mut rng, encoding)).collect();
            lines.join("\n")
        };
        let (text, new) = (format!("ñ\n{}", lines(10)), lines(4));
        let chars: Vec<char> = text.chars().collect();
        let start = rng.usize(..chars.len());
        let old: String = chars[start..].iter().take(rng.usize(1..12)).collect();
        let file = |text: &str| [mark, &encode(encoding, &text.replace('\n', ending))].concat();
        let expected = (old != new).then(|| file(&text.replace(&old, &new)));
        assert_eq!(edit(&file(&text), &old, &new, true).ok(), expected, "seed {seed}");
    }
}

#[test]
fn arbitrary_bytes_around_an_edit_survive() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let mut noise = || (0..rng.usize(..40)).map(|_| rng.u8(1..)).collect::<Vec<_>>();
        let (head, middle, tail) = (noise(), noise(), noise());
        let file = |word: &str| [b"#", &*head, b"<<", &middle, word.as_bytes(), &tail].concat();
        let before = file(" OLD>>");
        let text = Document::new(&before).text;
        let old = &text[..text.find("OLD>>").unwrap() + 5];
        let result = edit(&before, old, &old.replace("OLD>>", "fresh>>"), false);
        assert_eq!(result, Ok(file(" fresh>>")), "seed {seed}");
    }
}

#[test]
fn overlapping_matches_are_ambiguous() {
    let error = edit(b"x\n}\n}\n}\n", "}\n}", "}", false).unwrap_err();
    assert!(error.contains("2 times (lines 2, 3)"), "{error}");
}

#[test]
fn a_miss_finds_a_reworded_block_in_a_long_file() {
    let file: String =
        (0..2000).map(|n| format!("fn step_{n}() {{\n    run({n}, \"job {n}\");\n}}\n")).collect();
    let wanted = "fn step_1234() {\n    run(1234, \"task 1234\");\n}";
    let error = edit(file.as_bytes(), wanted, "", false).unwrap_err();
    assert!(error.contains("3704:     run(1234, \"job 1234\");"), "{error}");
    let error = edit(file.as_bytes(), "QWXZ VVKK", "", false).unwrap_err();
    assert!(error.contains("nor is anything like it"), "{error}");
}

#[test]
fn a_cut_anywhere_shows_no_part_of_a_secret() {
    let (secrets, key) = (Secrets::default(), "ZQ".repeat(40));
    secrets.add(&key);
    let line = format!("é {key} é {key} and so on");
    for limit in 0..line.len() {
        let shown = cut(&line, limit, &secrets);
        assert!(!shown.contains(['Z', 'Q']), "{limit}: {shown}");
    }
}
