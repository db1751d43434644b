//! What `read` makes of folders, images, PDFs and notebooks.

use super::*;
use crate::support::model::Kind;

/// A PDF with one line on each page. Readers rebuild the table of offsets that it lacks.
pub fn pdf(pages: &[&str]) -> String {
    let kids: String = (0..pages.len()).map(|n| format!("{} 0 R ", 3 + 2 * n)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 200 200] >>", pages.len()),
    ];
    for line in pages {
        let font = "<< /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
        let (content, next) = (format!("BT /F 12 Tf 20 100 Td ({line}) Tj ET"), objects.len() + 2);
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Resources {font} /Contents {next} 0 R >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let body: String =
        (1..).zip(objects).map(|(n, it)| format!("{n} 0 obj\n{it}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n")
}

#[test]
fn a_folder_is_listed_and_an_image_is_shown() {
    let world = World::new();
    ["src/a.rs", "src/deep/b.rs"].iter().for_each(|path| drop(world.write(path, "")));
    world.write("dot.gif", crate::models::PICTURE);
    let model = Model::playing([read("src"), read("dot.gif")]);
    world.run(&model, &["headless", "Look"]).ok();
    let last = model.requests().pop().unwrap();
    assert_eq!(last.results(), ["A folder, which holds:\n1: a.rs\n2: deep/", "dot.gif, 1x1"]);
    assert_eq!(last.texts(Kind::Image).len(), 1);
}

#[test]
fn a_pdf_is_read_by_page_or_the_cause_is_named() {
    let mut world = World::new();
    world.write("a.PDF", pdf(&["Findings", "Method"]));
    world.write("scan.pdf", pdf(&[""]));
    world.write("broken.pdf", "no such thing");
    let results = world.play(&[], ["a.PDF", "scan.pdf", "broken.pdf"].map(read));
    assert_eq!(results[0], "1: --- page 1 ---\n2: Findings\n3: --- page 2 ---\n4: Method");
    has(&results[1], "only pictures");
    has(&results[2], "the PDF cannot be read");
    world.set_env("PATH", "/nowhere");
    has(&world.play(&[], [read("a.PDF")])[0], "poppler-utils");
}

const NOTEBOOK: &str = r##"{
 "cells": [
  {"cell_type": "markdown", "metadata": {}, "source": "# Rate"},
  {
   "cell_type": "code",
   "metadata": {"tolerance": 1e-05},
   "outputs": [
    {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo", "text/plain": ["<Figure>"]}},
    {"output_type": "error", "ename": "KeyError", "evalue": "'r'", "traceback": []}
   ],
   "source": [
    "# Rate\n",
    "plot(data[\"r\"])"
   ]
  }
 ],
 "nbformat": 4
}
"##;

#[test]
fn a_notebook_is_read_and_edited_by_cell_and_the_rest_of_its_json_stays() {
    let world = World::new();
    world.write("a.ipynb", NOTEBOOK);
    let replies = [
        read("a.ipynb"),
        edit("a.ipynb", "# Rate", "# Sum"),
        write("a.ipynb", "--- cell 1, markdown ---\n# Sum"),
        edit("a.ipynb", "Rate\nplot(data[\"r\"])", "Rate\nr = data[\"rate\"]\nplot(r)"),
    ];
    let results = world.play(&[], replies);
    has(&results[0], "3: --- cell 2, code ---\n4: # Rate\n5: plot(data[\"r\"])\n6: --- output ---");
    has(&results[0], "7: [image/png]\n8: <Figure>\n9: --- output ---\n10: KeyError: 'r'");
    has(&results[1], "in the cells [1, 2]");
    has(&results[2], "not the JSON of one");
    let lines = "\"r = data[\\\"rate\\\"]\\n\",\n    \"plot(r)\"";
    assert_eq!(world.read("a.ipynb"), NOTEBOOK.replace(r#""plot(data[\"r\"])""#, lines));
}

#[test]
fn cells_are_added_and_removed_by_their_headings() {
    let world = World::new();
    world.write(
        "a.ipynb",
        NOTEBOOK.replace("\"metadata\": {},", "\"id\": \"first\", \"metadata\": {},"),
    );
    let heading = "--- cell 2, code ---";
    let replies = [
        read("a.ipynb"),
        edit("a.ipynb", "--- cell 1, markdown ---\n", ""),
        edit("a.ipynb", heading, &format!("{heading}\nimport os\nos\n{heading}")),
        edit("a.ipynb", "\"r\"])", "\"r\"])\n--- cell, markdown ---\nThe end"),
        edit("a.ipynb", "--- cell 1, markdown ---\n# Rate", ""),
    ];
    let results = world.play(&[], replies);
    has(&results[0], "To add a cell");
    has(&results[1], "before the first cell");
    let [old, new] = [NOTEBOOK, &world.read("a.ipynb")].map(|it| it.parse::<Value>().unwrap());
    let [added, kept, last] = &new["cells"].as_array().unwrap()[..] else { panic!("{results:?}") };
    assert_eq!((&added["source"], &added["outputs"]), (&json!(["import os\n", "os"]), &json!([])));
    assert_eq!(*kept, old["cells"][1]);
    let id = &last["id"];
    assert_eq!(
        *last,
        json!({"cell_type": "markdown", "id": id, "metadata": {}, "source": ["The end"]})
    );
    assert!(id.is_string() && *id != added["id"]);
    has(&world.read("a.ipynb"), "1e-05");
}
