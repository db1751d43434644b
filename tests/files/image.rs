//! `read_image` sends only what a provider accepts.

use super::*;
use crate::support::model::Kind;

/// A GIF of this size whose first pixel is drawn.
pub fn gif(width: u16, height: u16) -> Vec<u8> {
    let rest = b"\x80\0\0\xff\0\0\0\0\0\x2c\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0\x3b";
    [&b"GIF89a"[..], &width.to_le_bytes(), &height.to_le_bytes(), rest].concat()
}

fn look(path: &str) -> Reply {
    Reply::call("read_image", json!({"file_path": path}))
}

#[test]
fn an_image_reaches_the_model_scaled_and_typed_by_its_bytes() {
    let world = World::new();
    world.write("really a gif.jpg", gif(4000, 1));
    let model = Model::playing([look("really a gif.jpg")]);
    world.run(&model, &["headless", "Look"]).ok();
    let request = model.requests().pop().unwrap();
    has(&request.results()[0], "4000x1, shown at 2000x1");
    assert!(request.texts(Kind::Image)[0].starts_with("iVBORw0KGgo"), "it is not a PNG");
}

#[test]
fn a_bad_image_is_an_error_and_the_run_goes_on() {
    let world = World::new();
    world.write("cut.gif", &gif(4, 4)[..28]);
    world.write("vast.gif", gif(60_000, 60_000));
    world.write("flat.gif", gif(0, 0));
    world.write("page.png", "<html>Not found</html>");
    world.write("empty.png", "");
    fs::File::create(world.workspace.join("heavy.png")).unwrap().set_len(1 << 30).unwrap();
    let names = ["cut.gif", "vast.gif", "flat.gif", "page.png", "empty.png", "heavy.png"];
    let results = world.play(&[], names.map(look));
    for (result, name) in results.iter().zip(names) {
        has(result, &format!("{name} cannot be shown"));
    }
}
