//! Jobs, and telling a user who is looking elsewhere.

use super::*;

const AWAY: &str = "\x1b[O";
const BACK: &str = "\x1b[I";
const SERVER: &str = "python3 -c \"import socket, time; s = socket.create_server(('127.0.0.1', 0)); \
    open('port', 'w').write(str(s.getsockname()[1])); print('port', s.getsockname()[1]); time.sleep(600)\"";

fn statuses(world: &World) -> Vec<String> {
    let events = world.events();
    of_type(&events, "job/settled")
        .iter()
        .map(|it| it["data"]["status"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_command_goes_to_the_background_and_its_port_is_shown_until_it_is_stopped() {
    let (world, model) = (World::new(), Model::playing([bash(SERVER)]));
    let mut screen = Screen::open(&world, &model, &["Serve"]);
    screen.until("│ port ").press("\x02").until("It goes on as job bash-1").until_said("done");
    assert_has(
        &model.requests()[1].results()[0],
        &["port ", "the user sent this to the background"],
    );
    screen
        .send("/jobs")
        .until(&format!("http://localhost:{}", world.read("port")))
        .until("Stop a job?");
    screen.press("1").until("Job bash-1 has stopped.").until_gone("1 job");
    assert_eq!(statuses(&world), ["killed"]);
    screen.send("/background").until("the agent is running no command").quit();
}

#[test]
fn nothing_kills_a_job_without_asking() {
    let world = World::new();
    let job = || Reply::call("bash", json!({"command": "sleep 600", "run_in_background": true}));
    let model = Model::playing([job(), Reply::say("One."), job(), Reply::say("Two.")]);
    let mut screen = Screen::open(&world, &model, &["Serve"]);
    screen.until_said("One.");
    for keys in [
        "\x1b[Z",
        "/plan a cache\r",
        "\x03/permission read-only\r",
        "\x03/new\r",
        "/undo\r",
        "\x04",
    ] {
        screen.press(keys);
        if keys == "/undo\r" {
            screen.until("before which message?").send("");
        }
        wait_until("it asks", || screen.text().contains("kills 1 running job"));
        screen.press("n").until_gone("kills 1 running job");
        if keys.contains("/p") {
            wait_until("the text is back", || screen.text().contains("─\n› /p"));
        }
    }
    assert!(statuses(&world).is_empty() && world.sessions().len() == 1);
    screen.press("\x1b[Z").until("kills 1 running job").press("y").until("so this was killed");
    screen
        .press("\x1b[Z")
        .until_gone("plan mode")
        .until_gone("1 job")
        .send("Again")
        .until_said("Two.");
    screen.press("\x04").until("Quitting kills").quit();
    assert_eq!(statuses(&world), ["killed", "killed"]);
}

#[test]
fn a_user_who_is_away_is_told_of_a_request_and_of_a_long_turns_end() {
    let world = World::new();
    let model = Model::playing([Reply::say("Quick."), held_command(), escalated("sleep 5")]);
    let mut screen = Screen::open(&world, &model, &[]);
    let written = |screen: &mut Screen, codes: &str| {
        screen.text();
        String::from_utf8_lossy(&screen.bytes).contains(codes)
    };
    screen
        .until(READY)
        .send(&format!("A \x1b[200~\x1b]0;x\x1b[201~title\r{AWAY}"))
        .until_said("Quick.");
    screen.send("More").until("line 42").press(AWAY);
    assert!(!written(&mut screen, "\x1b]"));
    world.write("go", "");
    screen.until_asked();
    assert!(
        written(&mut screen, "\x1b]9;dsh: Waiting for you · A ")
            && written(&mut screen, "\x1b]2;dsh: Waiting")
    );
    screen.press(BACK);
    wait_until("the title is given back", || written(&mut screen, "\x1b[23;2t"));
    screen.press(&format!("y{AWAY}")).until_said("done");
    wait_until("the end is announced", || written(&mut screen, "\x1b]9;dsh: Finished"));
    assert!(!written(&mut screen, "\x1b]0;"));
}

#[test]
fn what_a_command_leaves_running_is_shown_asked_about_and_stopped_like_a_job() {
    let world = World::new();
    let serve =
        bash(&format!("nohup {SERVER} >/dev/null 2>&1 & until [ -s port ]; do sleep 0.02; done"));
    let model = Model::playing([bash("true & wait"), serve]);
    let mut screen = Screen::open(&world, &model, &["Serve"]);
    screen
        .until_said("done")
        .press("\x1b[Z")
        .until("kills 1 running job")
        .press("n")
        .until_gone("kills");
    screen
        .send("/jobs")
        .until(&format!("http://localhost:{}", world.read("port")))
        .until("Stop a job?");
    screen.press("1").until("Job child-1 has stopped.");
    let address = format!("127.0.0.1:{}", world.read("port"));
    wait_until("the server is gone", || std::net::TcpStream::connect(&address).is_err());
    screen.quit();
}
