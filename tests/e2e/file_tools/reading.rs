//! `read` of directories, PDFs and notebooks.

use super::*;
use crate::world::in_both_worlds;

in_both_worlds! {
    a_directory_is_listed,
    a_pdf_is_read_by_pages,
}

fn a_directory_is_listed(world: &mut World) {
    world.write("d/b.txt", "");
    world.write("d/two\nlines", "");
    std::fs::create_dir(world.files.join("d/a")).unwrap();
    assert_eq!(told(world, "read", json!({"file_path": "d"})), "a/\nb.txt\n\"two\\nlines\"");
    assert_has(&told(world, "read", json!({"file_path": "d", "limit": 1})), "a/\n[Lines 1 to 1 of 3 shown.");
    assert_eq!(told(world, "read", json!({"file_path": "d/a"})), "[The directory is empty.]");
}

/// A PDF with a page for each text.
fn pdf(texts: &[&str]) -> String {
    let kids: Vec<_> = (0..texts.len()).map(|page| format!("{} 0 R", 3 + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Count {}/Kids[{}]/MediaBox[0 0 300 300]>>", texts.len(), kids.join(" ")),
    ];
    for text in texts {
        let (fonts, content) = (
            "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>",
            format!("BT /F 12 Tf 9 200 Td ({text}) Tj ET"),
        );
        objects
            .push(format!("<</Type/Page/Parent 2 0 R/Resources{fonts}/Contents {} 0 R>>", objects.len() + 2));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let (mut file, mut table, size) =
        ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned(), objects.len() + 1);
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!(
        "{file}xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n",
        file.len()
    )
}

fn a_pdf_is_read_by_pages(world: &mut World) {
    world.write("-a.PDF", pdf(&["First page", "", "Third page"]));
    let all =
        "1\t[Page 1]\n2\tFirst page\n3\t[Page 2 has no text. It may be a scan.]\n4\t[Page 3]\n5\tThird page";
    assert_eq!(told(world, "read", json!({"file_path": "-a.PDF"})), all);
    assert_eq!(told(world, "read", json!({"file_path": "-a.PDF", "pages": 3})), "1\t[Page 3]\n2\tThird page");
    world.tool("read", json!({"file_path": "-a.PDF", "pages": "9-"})).fails("page range");
    world.write("broken.pdf", "%PDF-1.4\n\0");
    world.tool("read", json!({"file_path": "broken.pdf"})).fails("cannot read the PDF");
    world.write("pointer.pdf", "version 1\n");
    assert_eq!(told(world, "read", json!({"file_path": "pointer.pdf"})), "1\tversion 1");
}

#[test]
fn without_the_programs_a_pdf_gets_its_remedy_and_an_edit_no_check() {
    let mut world = World::start(Dshd::new().env("PATH", "/nonexistent"));
    world.write("a.pdf", pdf(&["text"]));
    world.tool("read", json!({"file_path": "a.pdf"})).fails("install poppler-utils");
    assert!(
        told(&mut world, "write", json!({"file_path": "a.py", "content": "import re("})).ends_with("a.py.")
    );
}

#[test]
fn a_notebook_is_read_and_edited_by_cell() {
    let mut world = World::local();
    let image =
        json!([{"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo"}, "metadata": {}}]);
    let cell = json!({"cell_type": "code", "id": "a", "metadata": {}, "outputs": image, "source": ["x = \"a\"\n", "show(x)"]});
    world.write(
        "n.ipynb",
        format!("{:#}", json!({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})),
    );
    let text = told(&mut world, "read", json!({"file_path": "n.ipynb"}));
    assert_has(
        &text,
        "1\t[cell 1: code]\n2\tx = \"a\"\n3\tshow(x)\n4\t[out] [image/png left out]\n[A notebook.",
    );

    let edits = json!([
        {"old_string": "\"a\"\nshow", "new_string": "\"b\"\nplot"},
        {"old_string": "[cell 1", "new_string": "[new cell: markdown]\n# Title\n[cell 1"},
    ]);
    world.tool("edit", json!({"file_path": "n.ipynb", "edits": edits})).ok();
    let cells = serde_json::from_str::<Value>(&world.read("n.ipynb")).unwrap()["cells"].take();
    assert_eq!(
        json!([cells[0]["source"], cells[1]["source"], cells[1]["outputs"]]),
        json!([["# Title"], ["x = \"b\"\n", "plot(x)"], image])
    );
    assert!(cells[0]["id"].is_string() && cells[0].get("outputs").is_none(), "{cells}");
}
