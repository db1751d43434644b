//! Makes an input out of a real one, by changing its values, its lines or its bytes.

use fastrand::Rng;
use serde_json::{Value, json};

/// Text that means something to JSON, YAML, an event stream, a path or a terminal.
const TOKENS: [&str; 44] = [
    "",
    " ",
    "\n",
    "\r",
    "\n\n",
    "\t",
    "\0",
    "\u{feff}",
    "\u{85}",
    "\u{2028}",
    "é",
    "🙂",
    "\x1b[2J",
    "\"",
    "'",
    "\\",
    "\\ud83d",
    "\\u0000",
    "{",
    "}",
    "[",
    "]",
    ",",
    ": ",
    "- ",
    "#",
    "&a ",
    "*a",
    "<<: ",
    "!!js ",
    "!!binary ",
    "|\n",
    "---\n",
    "~",
    "null",
    "1e999",
    "-0",
    "0x1f",
    "data: ",
    "error: ",
    "[DONE]",
    "<think>",
    "</think>",
    "../",
];
const LARGEST_DONOR: usize = 2000;

pub struct Mutator {
    seeds: Vec<Vec<u8>>,
    is_yaml: bool,
    /// Each small value in the seeds, with its key.
    donors: Vec<(String, Value)>,
}

impl Mutator {
    /// For text whose lines may end in a JSON object.
    pub fn of_lines(seeds: Vec<Vec<u8>>) -> Self {
        let lines = seeds.iter().flat_map(|seed| lines(seed));
        let donors = donors(lines.filter_map(|line| Some(json_in(&line)?.1)));
        Self { seeds, is_yaml: false, donors }
    }

    pub fn of_yaml(seeds: Vec<Vec<u8>>) -> Self {
        let donors = donors(seeds.iter().filter_map(|seed| serde_saphyr::from_slice(seed).ok()));
        Self { seeds, is_yaml: true, donors }
    }

    pub fn case(&self, rng: &mut Rng) -> Vec<u8> {
        let mut input = pick(&self.seeds, rng).clone();
        for _ in 0..*pick(&[1, 1, 1, 2, 2, 3, 5, 12], rng) {
            match rng.u8(..10) {
                0 => change_bytes(&mut input, rng),
                1 | 2 => self.change_lines(&mut input, rng),
                _ if self.is_yaml => self.change_yaml(&mut input, rng),
                _ => self.change_json(&mut input, rng),
            }
        }
        input
    }

    fn change_lines(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        let (mut own, other) = (lines(input), lines(&pick(&self.seeds, rng)[..]));
        let (here, there) = (rng.usize(..own.len()), rng.usize(..own.len()));
        match rng.u8(..6) {
            0 => drop(own.remove(here)),
            1 => own.swap(here, there),
            2 => own.insert(here, own[there].clone()),
            3 => own.insert(here, pick(&other, rng).clone()),
            4 => own.truncate(here),
            _ => own.extend(other),
        }
        *input = own.join(&b'\n');
    }

    fn change_json(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        let mut lines = lines(input);
        let objects = lines.iter_mut().filter(|line| line.ends_with(b"}")).collect::<Vec<_>>();
        let Some(line) = rng.choice(objects) else { return };
        let Some((start, mut value)) = json_in(line) else { return };
        self.change_within(&mut value, rng);
        line.splice(start.., value.to_string().into_bytes());
        *input = lines.join(&b'\n');
    }

    fn change_yaml(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        let Ok(mut value) = serde_saphyr::from_slice(input) else { return };
        self.change_within(&mut value, rng);
        let yaml = serde_saphyr::to_string(&value).ok().filter(|_| rng.bool());
        *input = yaml.unwrap_or_else(|| format!("{value:#}\n")).into();
    }

    /// Goes down by chance, so that a long list takes no more of the changes than its neighbours.
    fn change_within(&self, mut value: &mut Value, rng: &mut Rng) {
        let mut key = String::new();
        while rng.u8(..8) > 0 {
            match value {
                Value::Array(items) if !items.is_empty() => {
                    let place = rng.usize(..items.len());
                    value = &mut value[place];
                }
                Value::Object(fields) if !fields.is_empty() => {
                    // Most of what can go wrong is below the top.
                    let deep = fields.iter().filter(|(_, it)| it.is_object() || it.is_array());
                    let deep = rng.choice(deep.map(|(key, _)| key).collect::<Vec<_>>());
                    key =
                        deep.filter(|_| rng.bool()).or(rng.choice(fields.keys())).unwrap().clone();
                    value = &mut value[&key];
                }
                _ => break,
            }
        }
        self.change(&key, value, rng);
    }

    fn change(&self, key: &str, value: &mut Value, rng: &mut Rng) {
        let (other_key, other) = pick(&self.donors, rng).clone();
        match (rng.u8(..8), &mut *value) {
            (0, _) => *value = other,
            (1, _) => *value = oddity(rng),
            (2 | 3, _) => {
                let namesakes: Vec<_> = self.donors.iter().filter(|it| it.0 == key).collect();
                *value = rng.choice(namesakes).map_or(other, |it| it.1.clone());
            }
            (4, Value::Number(number)) => {
                *value = number.as_i64().unwrap_or(0).wrapping_add(rng.i64(-3..=3)).into();
            }
            (_, Value::Number(_)) => *value = extreme(rng),
            (4, Value::String(text)) => *text = pick(&TOKENS, rng).repeat(*pick(&[1, 300], rng)),
            (_, Value::String(text)) => {
                let mut bytes = std::mem::take(text).into_bytes();
                change_bytes(&mut bytes, rng);
                *text = String::from_utf8_lossy(&bytes).into();
            }
            (_, Value::Bool(flag)) => *flag = !*flag,
            (4 | 5, Value::Array(items)) if !items.is_empty() => {
                items.push(pick(items, rng).clone());
            }
            (6, Value::Array(items)) => rng.shuffle(items),
            (_, Value::Array(items)) => items.truncate(rng.usize(..=items.len() / 2)),
            (4 | 5, Value::Object(fields)) => drop(fields.insert(other_key, other)),
            (_, Value::Object(fields)) => {
                let gone = rng.choice(fields.keys()).cloned().unwrap_or_default();
                fields.shift_remove(&gone);
            }
            (_, Value::Null) => *value = other,
        }
    }
}

pub fn change_bytes(input: &mut Vec<u8>, rng: &mut Rng) {
    let start = rng.usize(..=input.len());
    let range = start..input.len().min(start + *pick(&[0, 1, 1, 4, 40], rng));
    let new = match rng.u8(..6) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 => input[range.clone()].repeat(rng.usize(2..200)),
        3 => return input.truncate(start),
        _ => pick(&TOKENS, rng).as_bytes().into(),
    };
    input.splice(range, new);
}

fn extreme(rng: &mut Rng) -> Value {
    let whole = [0, 1, -1, 1 << 31, (1 << 32) - 1, 1 << 32, 1 << 53, i64::MAX, i64::MIN];
    match rng.u8(..6) {
        0 => u64::MAX.into(),
        1 => (*pick(&[0.5, -1e-320, f64::MAX], rng)).into(),
        _ => (*pick(&whole, rng)).into(),
    }
}

fn oddity(rng: &mut Rng) -> Value {
    let nested = (0..*pick(&[3, 60, 124], rng)).fold(json!(1), |inner, _| json!([inner]));
    let kinds = [json!(null), json!(true), json!([]), json!({}), json!(""), extreme(rng), nested];
    pick(&kinds, rng).clone()
}

fn pick<'a, T>(items: &'a [T], rng: &mut Rng) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub fn lines(text: &[u8]) -> Vec<Vec<u8>> {
    text.split(|byte| *byte == b'\n').map(Vec::from).collect()
}

fn json_in(line: &[u8]) -> Option<(usize, Value)> {
    let start = line.iter().position(|byte| *byte == b'{')?;
    Some((start, serde_json::from_slice(&line[start..]).ok()?))
}

fn donors(documents: impl Iterator<Item = Value>) -> Vec<(String, Value)> {
    let (mut waiting, mut found): (Vec<_>, _) =
        (documents.map(|it| (String::new(), it)).collect(), std::collections::BTreeMap::new());
    while let Some((key, value)) = waiting.pop() {
        waiting
            .extend(value.as_object().into_iter().flatten().map(|it| (it.0.clone(), it.1.clone())));
        waiting.extend(value.as_array().into_iter().flatten().map(|it| (key.clone(), it.clone())));
        found.insert((key, value.to_string()), value);
    }
    found.retain(|(_, text), _| text.len() <= LARGEST_DONOR);
    found.into_iter().map(|((key, _), value)| (key, value)).collect()
}
