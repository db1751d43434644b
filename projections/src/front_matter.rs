//! Reads a skill file. Its front matter is often not valid YAML, so each field is taken on its own.

use crate::one_line;

type Refusal = String;

#[derive(Debug, PartialEq)]
pub struct SkillFile {
    /// The name is spelled so that it can follow a slash.
    pub name: String,
    /// The description is on one line.
    pub description: String,
    pub argument_hint: String,
    pub for_model: bool,
    pub for_user: bool,
    pub has_front_matter: bool,
    pub body: String,
}

/// `stem` names a skill that does not name itself. `text` has Unix line endings.
pub fn parse(stem: &str, text: &str) -> Result<SkillFile, Refusal> {
    let (front, body) = split(text)?;
    let fields = Fields::new(front.unwrap_or_default());
    let body = body.trim();
    let names = [slug(fields.text("name").split(" #").next().unwrap_or_default()), slug(stem)];
    let name = names.into_iter().find(|name| !name.is_empty());
    let mut description = fields.text("description");
    if description.is_empty() {
        description = opening(body);
    }
    let description = one_line(&format!("{description} {}", fields.text("whentouse")));
    if description.is_empty() {
        return Err("it is empty".into());
    }
    Ok(SkillFile {
        name: name.ok_or("it has no name; add one to its front matter")?,
        description,
        argument_hint: fields.text("argumenthint"),
        for_model: !fields.flag("disable-model-invocation")?.unwrap_or(false),
        for_user: fields.flag("user-invocable")?.unwrap_or(true),
        has_front_matter: front.is_some(),
        body: body.into(),
    })
}

/// What the skill, command or agent in this file is called once it is loaded.
pub fn document_name(stem: &str, bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let parsed = parse(stem, text.trim_start_matches('\u{feff}'));
    parsed.map_or_else(|_| stem.to_owned(), |file| file.name)
}

/// Lower case, with a dash for each run of other characters than letters, digits and `_`.
pub fn slug(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

pub fn split(text: &str) -> Result<(Option<&str>, &str), Refusal> {
    let is_fence = |line: &str| {
        let line = line.trim_end();
        line.len() >= 3 && line.bytes().all(|byte| byte == b'-')
    };
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(line, _)| is_fence(line))
    else {
        return Ok((None, text));
    };
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if is_fence(line) {
            return Ok((Some(&rest[..end]), &rest[end + line.len()..]));
        }
        end += line.len();
    }
    Err("its front matter never ends; close it with a line of ---".into())
}

/// The first paragraph that is not a heading, else the first heading.
fn opening(body: &str) -> String {
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let paragraph: Vec<_> =
        body.lines().skip_while(|line| !is_prose(line)).take_while(is_prose).collect();
    if paragraph.is_empty() {
        return body.lines().next().unwrap_or_default().trim_start_matches('#').into();
    }
    paragraph.join(" ")
}

/// The outermost keys, each with all the text up to the next.
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn new(front: &str) -> Self {
        let indent = |line: &str| line.len() - line.trim_start().len();
        let margin = front.lines().find(|line| !line.trim().is_empty()).map_or(0, indent);
        let is_key = |key: &str| {
            let word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
            key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(word)
        };
        let mut fields: Vec<(String, String)> = Vec::new();
        for line in front.lines() {
            let (outermost, line) = (indent(line) <= margin, line.trim());
            let field = line
                .split_once([':', '：'])
                .map(|(key, value)| (key.trim_end().trim_matches(['"', '\'']), value))
                .filter(|(key, value)| outermost && is_key(key) && !value.starts_with("//"));
            match (field, fields.last_mut()) {
                (Some((key, value)), _) => fields.push((spelling(key), value.into())),
                _ if outermost && line.starts_with('#') => {}
                (None, Some((_, value))) => value.extend(["\n ", line]),
                (None, None) => {}
            }
        }
        Self(fields)
    }

    /// A field's value as it was written, with its comments.
    pub fn raw(&self, key: &str) -> &str {
        self.0.iter().find(|(name, _)| name == key).map_or("", |(_, it)| it.trim())
    }

    /// A field's value on one line. It is empty if there is no such field.
    pub fn text(&self, key: &str) -> String {
        Self::meaning(self.raw(key))
    }

    /// As [`Self::text`], for a field that holds no prose, so that a `#` can only start a comment.
    pub fn words(&self, key: &str) -> String {
        let lines = self.raw(key).lines().filter_map(|line| line.split('#').next());
        Self::meaning(lines.collect::<Vec<_>>().join("\n").trim())
    }

    fn meaning(value: &str) -> String {
        let (first, rest) = value.split_once('\n').unwrap_or((value, ""));
        let marker = first.split_whitespace().next().unwrap_or_default();
        if marker.starts_with(['|', '>']) && marker[1..].chars().all(|c| "+-123456789".contains(c))
        {
            let beside = first[marker.len()..].trim();
            return one_line(&format!(
                "{} {rest}",
                if beside.starts_with('#') { "" } else { beside }
            ));
        }
        let Some(quote) = value.chars().next().filter(|c| ['"', '\''].contains(c)) else {
            return one_line(value);
        };
        // Quotes inside the quotes are not YAML, but what is meant is plain.
        let unwrapped = || value[1..].strip_suffix(quote).unwrap_or(value).to_owned();
        one_line(&serde_saphyr::from_str(value).unwrap_or_else(|_| unwrapped()))
    }

    /// A flag that cannot be read is not guessed at: it may be what keeps the model from deploying.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, Refusal> {
        match self.words(&spelling(key)).to_lowercase().trim() {
            "" => Ok(None),
            "true" | "yes" | "on" | "1" => Ok(Some(true)),
            "false" | "no" | "off" | "0" => Ok(Some(false)),
            other => Err(format!("its {key} is {other:?}; make it true or false")),
        }
    }
}

/// `whenToUse`, `when-to-use` and `when_to_use` are one key.
fn spelling(key: &str) -> String {
    key.trim().to_ascii_lowercase().replace(['-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(front: &str, name: &str, description: &str) {
        let skill =
            parse("Its Folder", &format!("---\n{front}\n---\n# Title\n\nThe body.\n")).unwrap();
        assert_eq!((&*skill.name, &*skill.description), (name, description), "{front}");
        assert_eq!(skill.body, "# Title\n\nThe body.");
    }

    #[test]
    fn front_matter_reads_as_its_writer_meant_it() {
        for (field, meant) in [
            ("Use when: a PDF is open", "Use when: a PDF is open"),
            ("Fixes C# and issue #12", "Fixes C# and issue #12"),
            ("[beta] *bold* {x} & `y` @z", "[beta] *bold* {x} & `y` @z"),
            (">-\n  One\n  two: three\n\n  # four", "One two: three # four"),
            ("| # why\n\tOne\n\ttwo", "One two"),
            ("> One\n  two", "One two"),
            ("\n  One\n  two", "One two"),
            (
                "One\ntwo, when asked: three\nhttps://example.com",
                "One two, when asked: three https://example.com",
            ),
            (r#""Say \"hi\"\nthen\u00e9" # why"#, "Say \"hi\" thené"),
            ("\"One\n  two\"", "One two"),
            ("'It''s here'", "It's here"),
            (r#""Say "hi" to C:\Users""#, r#"Say "hi" to C:\Users"#),
            (r#""Quoted" at the start"#, r#""Quoted" at the start"#),
            ("", "The body."),
        ] {
            check(&format!("name: a\ndescription: {field}\nmetadata:\n  name: b"), "a", meant);
        }
        check("description: x", "its-folder", "x");
        check("Name : \"PDF Tools\"\n# why\nDescription:x", "pdf-tools", "x");
        check("  name: 审查\n  description：x\n  when_to_use: y", "审查", "x y");
    }

    #[test]
    fn flags_are_read_or_refused() {
        let read = |front| {
            parse("a", &format!("---\n{front}\n---\nx")).map(|it| (it.for_model, it.for_user))
        };
        assert_eq!(read("disableModelInvocation: Yes # why"), Ok((false, true)));
        assert_eq!(read("user-invocable: 'off'"), Ok((true, false)));
        assert!(read("disable-model-invocation: ture").unwrap_err().contains("\"ture\""));
    }

    #[test]
    fn any_text_gives_a_usable_skill_or_a_reason() {
        let pieces = [
            "---\n",
            "name:",
            "description:",
            " ",
            "\n",
            "\"",
            "'",
            "|",
            ">",
            "é",
            "：",
            "#",
            "\\",
            "a",
        ];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..3000 {
            let text: String = (0..14).map(|_| pieces[random.usize(..pieces.len())]).collect();
            match parse("a", &format!("---\ndescription:{text}")) {
                Ok(skill) => {
                    assert_eq!(skill.name, slug(&skill.name));
                    assert!(!skill.description.is_empty() && !skill.description.contains('\n'));
                }
                Err(reason) => assert!(reason.starts_with("it"), "{reason}"),
            }
        }
    }
}
