//! Generates the catalogues in `docs/` from the code. `scripts/catalogues` has them written.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
    sync::{Arc, Mutex},
};

use dsh_actors::{Kernel, Launch, NoConfig, Plugin, Row, block_on, tool::ToolEntry};

use super::*;

fn check(name: &str, title: &str, body: &str) {
    let path = repository().join(format!("docs/catalogues/{name}.md"));
    let text = format!("# {title}\n\nGenerated from the code by `scripts/catalogues`.\n\n{body}");
    if std::env::var_os("DSH_WRITE_CATALOGUES").is_some() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &text).unwrap();
    }
    assert!(
        fs::read_to_string(path).is_ok_and(|kept| kept == text),
        "the catalogue of {name} is out of date; run scripts/catalogues"
    );
}

/// The lines of all Rust files in a folder.
fn source(folder: &str) -> Vec<String> {
    let mut files: Vec<_> =
        fs::read_dir(repository().join(folder)).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let text: String = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    text.lines().map(|line| line.trim().into()).collect()
}

fn comment_above(lines: &[String], place: usize) -> String {
    let is_end = |line: &String| {
        line.is_empty() || line.ends_with(['{', '}', ';']) && !line.starts_with("///")
    };
    let start = lines[..place].iter().rposition(is_end).map_or(0, |end| end + 1);
    let comment: Vec<_> =
        lines[start..place].iter().filter_map(|it| it.strip_prefix("/// ")).collect();
    cell(&comment.join(" ").replace("[`", "`").replace("`]", "`"))
}

fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|").replace('<', "&lt;")
}

fn code<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// The rows of every shipped profile, each once.
fn shipped_rows(world: &World) -> Vec<Value> {
    let files = fs::read_dir(repository().join("profiles")).unwrap().map(|it| it.unwrap().path());
    let mut profiles: Vec<_> = files.filter(|it| it.extension() == Some("yml".as_ref())).collect();
    profiles.sort_by_key(|file| (!file.ends_with("base.yml"), file.clone()));
    let mut rows = Vec::<Value>::new();
    for profile in profiles {
        let flag = format!("--profile={}", profile.file_stem().unwrap().display());
        for row in dumped(world, &[&flag, "--dump-default-config"]) {
            if rows.iter().all(|known| known["id"] != row["id"]) {
                rows.push(row);
            }
        }
    }
    rows
}

fn rows_of(plugin: &str, rows: &[Value]) -> Vec<String> {
    let off = |row: &Value| if row["disabled"] == true { " (off)" } else { "" };
    let own = rows.iter().filter(|row| row["name"] == plugin);
    own.map(|row| format!("`{}`{}", row["id"].as_str().unwrap(), off(row))).collect()
}

#[test]
fn the_seams_are_listed_and_a_row_provides_each() {
    let (lines, plugins, rows) =
        (source("actors/src/seams"), dsh::built_in_plugins(), shipped_rows(&World::new()));
    let mut body = String::from(
        "Each seam is provided by a row, and by nothing else. To replace one, give that row another plugin with\n`- {id: ROW, use: PLUGIN}`, or turn it off and insert another. See [configuration](../configuration.md).\n\n| Seam | Does | Row to replace | Needed by | Messages |\n|---|---|---|---|---|\n",
    );
    let mut seams = BTreeMap::new();
    for (place, line) in
        lines.iter().enumerate().filter(|(_, it)| it.starts_with("pub ") && it.ends_with("\" {"))
    {
        let messages = lines[place..].iter().take_while(|line| *line != "}");
        let messages = messages.filter_map(|line| line.strip_prefix("fn ")?.split('(').next());
        seams.insert(
            line.split('"').nth(1).unwrap(),
            (comment_above(&lines, place), code(messages)),
        );
    }
    // One that is another's messages under a second name is declared by hand.
    for (place, line) in lines.iter().enumerate() {
        if let Some(handle) =
            line.strip_prefix("impl Seam for ").and_then(|it| it.strip_suffix(" {"))
        {
            let declared = lines
                .iter()
                .position(|it| it.starts_with(&format!("pub struct {handle}(")))
                .unwrap();
            let inner = lines[declared].split(['(', ')']).nth(1).unwrap().to_lowercase();
            let about = (comment_above(&lines, declared), format!("those of `{inner}`"));
            seams.insert(lines[place + 1].split('"').nth(1).unwrap(), about);
        }
    }
    for seam in plugins.iter().flat_map(|plugin| &plugin.provides) {
        assert!(seams.contains_key(seam), "declare the seam {seam} in actors/src/seams");
    }
    for (seam, (does, messages)) in seams {
        let providers = plugins.iter().filter(|plugin| plugin.provides.contains(&seam));
        let providers: Vec<_> = providers.flat_map(|plugin| rows_of(plugin.name, &rows)).collect();
        assert!(!providers.is_empty(), "no shipped row provides the seam {seam}");
        let users = plugins.iter().filter(|plugin| plugin.needs().any(|need| need == seam));
        let users = code(users.map(|plugin| plugin.name));
        writeln!(body, "| `{seam}` | {does} | {} | {users} | {messages} |", providers.join(", "))
            .unwrap();
    }
    check("seams", "Seams", &body);
}

#[test]
fn the_events_are_listed() {
    let lines = source("events/src");
    let mut body = String::from(
        "`dsh replay --json` prints each as `{seq, time, type, data}`. A plugin's own events are beside these.\n\n| Type | Fields of `data` | Notes |\n|---|---|---|\n",
    );
    for kind in dsh_events::Event::KINDS {
        let entry = lines.iter().find(|line| line.starts_with(&format!("\"{kind}\" => "))).unwrap();
        let payload = entry.rsplit(['(', '<']).next().unwrap().trim_end_matches([')', '>', ',']);
        let declares = |line: &String| {
            line.starts_with("pub ") && line.split([' ', '(', ';']).nth(2) == Some(payload)
        };
        let place = lines.iter().position(declares).unwrap();
        let inside = lines[place + 1..]
            .iter()
            .take_while(|line| lines[place].ends_with('{') && *line != "}");
        let (mut fields, mut attribute) = (Vec::new(), "");
        for line in inside {
            if let Some((name, kind)) = line.strip_prefix("pub ").and_then(|it| it.split_once(": "))
            {
                fields.push(field_name(
                    name,
                    kind.trim_end_matches(','),
                    std::mem::take(&mut attribute),
                ));
            } else if line.starts_with("#[serde") {
                attribute = line;
            }
        }
        let fields = if fields.is_empty() && lines[place].contains(" enum ") {
            format!("those of `{payload}`")
        } else {
            fields.join(", ")
        };
        writeln!(body, "| `{kind}` | {fields} | {} |", comment_above(&lines, place)).unwrap();
    }
    check("events", "Events", &body);
}

/// As it is spelt in JSON.
fn field_name(name: &str, kind: &str, attribute: &str) -> String {
    if attribute.contains("flatten") {
        return format!("those of `{kind}`");
    }
    let renamed = attribute.split("rename = \"").nth(1).and_then(|rest| rest.split('"').next());
    let mut words = name.split('_');
    let first = words.next().unwrap().to_owned();
    let camel = words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..]);
    code([renamed.unwrap_or(&camel)])
}

fn type_of(schema: &Value, root: &Value) -> String {
    if let Some(link) = schema["$ref"].as_str() {
        let target = root.pointer(&link[1..]).unwrap();
        let is_object = target["properties"].is_object();
        return if is_object {
            link.rsplit('/').next().unwrap().replace('#', "map")
        } else {
            type_of(target, root)
        };
    }
    let choices = ["anyOf", "oneOf"].iter().find_map(|key| schema[key].as_array());
    let kinds =
        schema["type"].as_array().and_then(|kinds| kinds.first()).unwrap_or(&schema["type"]);
    match (choices, schema["enum"].as_array(), schema["const"].as_str(), kinds.as_str()) {
        (Some(choices), ..) => {
            let choices = choices.iter().filter(|choice| choice["type"] != "null");
            choices.map(|choice| type_of(choice, root)).collect::<Vec<_>>().join(", ")
        }
        (_, Some(values), ..) => code(values.iter().filter_map(Value::as_str)),
        (_, _, Some(value), _) => code([value]),
        (.., Some("array")) => format!("list of {}", type_of(&schema["items"], root)),
        (.., Some("object")) if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"], root))
        }
        (.., kind) => kind.unwrap_or("anything").into(),
    }
}

/// A table of an object's fields, or nothing if it has none.
fn fields(schema: &Value, root: &Value) -> String {
    let line = |(name, field): (&String, &Value)| {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let default = field
            .get("default")
            .filter(|it| !it.is_null())
            .map(|it| format!("; `{it}` if left out"));
        let note = if is_required { "; required".into() } else { default.unwrap_or_default() };
        let meaning = cell(field["description"].as_str().unwrap_or_default());
        format!("| `{name}` | {}{note} | {meaning} |\n", type_of(field, root))
    };
    let lines: String = schema["properties"].as_object().into_iter().flatten().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n| Field | Type | Meaning |\n|---|---|---|\n{lines}")
    }
}

#[test]
fn the_config_of_each_plugin_is_listed() {
    let (mut plugins, rows) = (dsh::built_in_plugins(), shipped_rows(&World::new()));
    plugins.sort_by_key(|plugin| plugin.name);
    let (mut body, mut plain, mut shapes) = (String::new(), Vec::new(), BTreeSet::new());
    for plugin in plugins {
        let schema = (plugin.config_schema)().to_value();
        let table = fields(&schema, &schema);
        if table.is_empty() {
            plain.push(plugin.name);
            continue;
        }
        let own = rows_of(plugin.name, &rows).join(", ");
        let own = if own.is_empty() { "none is shipped" } else { &own };
        writeln!(body, "## {}\n\nRows: {own}.\n{table}", plugin.name).unwrap();
        for (name, shape) in schema["$defs"].as_object().into_iter().flatten() {
            shapes.insert((name.clone(), fields(shape, &schema)));
        }
    }
    writeln!(body, "## Plugins with no settings\n\n{}.\n\n## Types", code(plain)).unwrap();
    for (name, table) in shapes.into_iter().filter(|(_, table)| !table.is_empty()) {
        write!(body, "\n### {name}\n{table}").unwrap();
    }
    check("config", "The config of each plugin", &body);
}

#[test]
fn the_tools_are_listed() {
    let (world, plugins) = (World::new(), dsh::built_in_plugins());
    let shipped = shipped_rows(&world);
    let row = |row: &Value| {
        let plugin = plugins.iter().find(|plugin| plugin.name == row["name"])?.clone();
        // Rows that are off have tools too, but a second provider of a seam could not be mounted.
        let is_rival = row["disabled"] == true && !plugin.provides.is_empty();
        let is_wanted =
            !is_rival && !plugin.essential && (plugin.check_config)(&row["config"]).is_ok();
        is_wanted.then(|| Row {
            id: row["id"].as_str().unwrap().into(),
            plugin,
            config: row["config"].clone(),
        })
    };
    let sections = Arc::new(Mutex::new(BTreeMap::new()));
    let (found, rows) = (sections.clone(), shipped.clone());
    let reader = Plugin::new("reader", move |_: NoConfig, cx| {
        let (scope, kernel, found, rows) =
            (cx.scope.clone(), cx.kernel.clone(), found.clone(), rows.clone());
        cx.spawn(async move {
            scope.settled().await;
            for tool in scope.registered::<ToolEntry>().iter() {
                let (spec, id) = (serde_json::to_value(&tool.spec).unwrap(), tool.scope.name());
                let is_off = rows.iter().any(|row| row["id"] == **id && row["disabled"] == true);
                let table = fields(&spec["parameters"], &spec["parameters"]);
                let text = format!(
                    "Effects: {:?}.\n\n{}\n{table}",
                    tool.effects,
                    cell(spec["description"].as_str().unwrap())
                );
                let mut found = found.lock().unwrap();
                let owners: &mut Vec<_> = found.entry((tool.spec.name.clone(), text)).or_default();
                owners.push(format!("`{id}`{}", if is_off { " (off)" } else { "" }));
            }
            kernel.exit(Ok(0));
        });
        Ok(())
    });
    let reader = Row { id: "reader".into(), plugin: reader, config: Value::Null };
    let launch = Launch {
        home: world.home.clone(),
        user_home: None,
        cwd: world.workspace.clone(),
        flags: Vec::new(),
    };
    block_on(Kernel::run(shipped.iter().filter_map(row).chain([reader]).collect(), launch, drop))
        .unwrap()
        .unwrap();
    let mut body = String::from(
        "Each tool as the model is told of it. Those of a row whose id starts with `preset-` are offered only to the\n[presets](../presets.md) that name it.\n",
    );
    for ((name, text), owners) in sections.lock().unwrap().iter() {
        write!(body, "\n## {name}\n\nRow: {}. {text}", owners.join(", ")).unwrap();
    }
    check("tools", "Tools", &body);
}
