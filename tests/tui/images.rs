//! Images that are pasted, dropped or named.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::{files::image::gif, support::model::Kind};

fn images_sent(model: &Model) -> usize {
    model.requests().pop().unwrap().texts(Kind::Image).len()
}

#[test]
fn an_image_from_the_clipboard_goes_with_its_label_and_comes_back_with_an_undo() {
    let (mut world, model) = (World::new(), Model::playing([]));
    let held = world.write("clipboard", "");
    let xclip = world.write("bin/xclip", format!("#!/bin/sh\ncat {}\n", held.display()));
    std::fs::set_permissions(&xclip, PermissionsExt::from_mode(0o755)).unwrap();
    world.set_env("PATH", &format!("{}:/usr/bin:/bin", xclip.parent().unwrap().display()));
    let mut screen = Screen::open(&world, &model, &[]);
    screen
        .until(READY)
        .press("\x16")
        .until("cannot paste from the clipboard: there is no image in it");
    world.write("clipboard", gif(3, 2));
    screen.press("See \x16").until("See [image ").send("").until("[image, 3×2]").until_said("done");
    screen.quit();

    let mut screen = Screen::open(&world, &model, &["resume"]);
    screen.until_said("done").send("/undo").until("which message?").send("").until("Went back");
    wait_until("the prompt is back", || screen.text().contains("─\n› See [image "));
    screen.send(" again");
    model.wait_for_requests(2);
    assert_eq!(images_sent(&model), 1);
}

#[test]
fn a_dropped_file_is_attached_however_it_is_quoted_and_so_is_a_named_one() {
    let (world, model) = (World::new(), Model::playing([]));
    let path = world.write("my shot.gif", gif(3, 2)).display().to_string();
    let broken = world.write("broken.png", "text").display().to_string();
    let mut screen = Screen::open(&world, &model, &[]);
    let forms = [
        path.clone(),
        format!("'{path}' "),
        path.replace(' ', "\\ "),
        format!("file://{}", path.replace(' ', "%20")),
    ];
    for (sent, form) in forms.iter().enumerate() {
        screen.until(READY).send(&format!("\x1b[200~{form}\x1b[201~"));
        model.wait_for_requests(sent + 1);
        assert_eq!(images_sent(&model), sent + 1, "{form}");
    }
    screen.send("Look at @\"my shot.gif\" and @broken.png now");
    model.wait_for_requests(5);
    assert_eq!(images_sent(&model), 5);
    assert!(model.requests()[4].user_said("could not be attached"));
    screen
        .send(&format!("Keep this \x1b[200~{broken}\x1b[201~"))
        .until("cannot attach")
        .until("─\n› Keep this");
}
