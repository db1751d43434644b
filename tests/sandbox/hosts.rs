//! The network policy by host and port. Every name here is made up, and mapped to a server on loopback.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use super::site::{Site, System, assert_says, everywhere};
use crate::access::terminal::Terminal;
use crate::fetch::site::{Site as Server, page};
use crate::support::{Model, Reply, Running, bash, json, of_type, wait_until};

const TASK: [&str; 2] = ["headless", "Do the task"];

/// A server that the names `a.test` and `cdn.b.test` lead to, on any port.
fn mirror(site: &Site) -> Server {
    let server = Server::start(|_| page(200, "text/plain", "served"));
    site.configure_with(
        "{}",
        &format!("addresses: {{a.test: '{0}', cdn.b.test: '{0}'}}", server.address),
    );
    server
}

/// It prints nothing when it fails.
fn get(host: &str) -> Reply {
    bash(&format!("curl -s http://{host}/"))
}

#[test]
fn a_host_is_refused_by_name_until_the_flag_allows_it() {
    everywhere(|site| {
        let server = mirror(&site);
        let model = Model::playing([get("a.test")]);
        let said = site.begin(&model, &[]).wait().stderr;
        for told in [&said, &model.requests()[1].results()[0]] {
            assert_says(told, &["--allow-host a.test:80"]);
        }
        assert!(server.visits().is_empty());

        let flags = ["--allow-host", "a.test:80", "--allow-host", "*.b.test"];
        let [named, below, other_port] =
            site.calls(&flags, ["a.test", "cdn.b.test:81", "a.test:81"].map(get));
        assert_eq!([named.trim(), below.trim()], ["served"; 2]);
        assert_says(&other_port, &["--allow-host a.test:81"]);
        assert_eq!(server.visits().len(), 2);
    });
}

#[test]
fn the_flag_lasts_through_a_resume_and_takes_only_hosts() {
    let site = Site::new(System::Native);
    let server = mirror(&site);
    site.calls(&["--allow-host", "a.test"], []);
    site.run(
        &Model::playing([get("a.test")]),
        &["resume", "--profile", "headless", &site.session(), "More"],
    )
    .ok();
    assert_eq!(server.visits().len(), 1);
    site.dsh(&["headless", "--allow-host", "https://a.test/", "Go"]).fails(2, &["HOST:PORT"]);
}

#[test]
fn the_user_is_asked_while_the_command_waits() {
    let site = Site::new(System::Native);
    let server = mirror(&site);
    let many = bash("for n in 1 2 3 4; do curl -s http://a.test/ & done; wait");
    let model =
        Model::playing([many, get("a.test"), get("a.test"), get("cdn.b.test"), get("cdn.b.test")]);
    let mut terminal = Terminal::start(&site, &model, &TASK);
    assert_says(&terminal.allow("y"), &["bash asks for network access", "To: a.test:80"]);
    assert_says(&terminal.allow("s"), &["for this session: connections to a.test:80"]);
    terminal.allow("use the other mirror");
    terminal.allow("a");
    assert_eq!(terminal.finish(), Some(0));
    let results = model.requests().last().unwrap().results();
    assert_eq!(results[0].trim(), "served".repeat(4));
    assert_says(&results[3], &["refused a connection to cdn.b.test:80", "use the other mirror"]);
    assert_eq!(server.visits().len(), 7);

    let [always, for_session] = site.calls(&[], ["cdn.b.test", "a.test"].map(get));
    assert_eq!(always.trim(), "served");
    assert_says(&for_session, &["--allow-host a.test:80"]);
}

#[test]
fn a_question_ends_with_its_command() {
    let site = Site::new(System::Native);
    let server = mirror(&site);
    let command = "curl -s http://a.test/ & until [ -e go ]; do sleep 0.05; done; kill -9 $!; until [ -e end ]; do sleep 0.05; done";
    let model = Model::playing([bash(command)]);
    let mut terminal = Terminal::start(&site, &model, &TASK);
    terminal.until("Allow? ");
    site.write("go", "");
    let decided = || {
        of_type(&site.events(), "approval/decided").first().map(|it| it["data"]["outcome"].clone())
    };
    wait_until("the question is taken back", || decided() == Some(json!("cancelled")));
    site.write("end", "");
    assert_eq!(terminal.finish(), Some(0));
    assert!(server.visits().is_empty());
}

#[test]
fn the_users_own_server_is_asked_for_by_port() {
    everywhere(|site| {
        let server = mirror(&site);
        let host = format!("localhost:{}", server.address.port());
        assert_says(&site.calls(&[], [get(&host)])[0], &[&format!("--allow-host {host}")]);
        assert!(server.visits().is_empty());
        let results =
            site.calls(&["--allow-host", &host], [get(&host), get(&server.address.to_string())]);
        assert_eq!(results.each_ref().map(|it| it.trim()), ["served"; 2]);
    });
}

const SERVE: &str = "import os, socket, sys
server = socket.create_server(('127.0.0.1', 0))
open('new', 'w').write(str(server.getsockname()[1])); os.rename('new', 'port')
if os.fork(): sys.exit()
open('pid', 'w').write(str(os.getpid()))
while True: server.accept()[0].sendall(b'served')
";
const CALL: &str = "cat < /dev/tcp/127.0.0.1/$(cat port)";

#[test]
fn the_agents_server_is_reached_by_both_and_leaves_its_port_free() {
    everywhere(|site| {
        site.write("serve.py", SERVE);
        let wait = |file: &str| format!("until [ -e {file} ]; do sleep 0.05; done");
        let model = Model::playing([
            bash("python3 serve.py >/dev/null 2>&1"),
            bash(&format!(
                "{CALL}; touch called; {}; kill $(cat pid); {}",
                wait("stop"),
                wait("end")
            )),
        ]);
        let running = site.begin(&model, &[]);
        site.wait_for_file("called");
        let address = format!("127.0.0.1:{}", site.read("port"));
        // The machine's own connections take lower ports, so none of them is in the way.
        assert!(!site.has_namespaces() || site.read("port").parse::<u16>().unwrap() >= 61000);
        let mut answer = String::new();
        TcpStream::connect(&address).unwrap().read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "served");
        site.write("stop", "");
        wait_until("the port is free", || TcpListener::bind(&address).is_ok());
        site.write("end", "");
        running.wait().ok();
        assert_eq!(model.requests()[2].results()[1].trim(), "served");
    });
}

#[test]
fn web_fetch_reaches_the_agents_server_unasked_and_not_the_users() {
    everywhere(|site| {
        let users = mirror(&site);
        site.write("page.txt", "the agent's page");
        let serve = "python3 -u -m http.server -b 127.0.0.1 0 > log 2>&1 & until grep -q port log; do sleep 0.05; done; cat log";
        let theirs = users.address.port().to_string();
        let model = Model::start(move |request| {
            let results = request.results();
            let fetch = |port: &str| {
                Reply::call(
                    "web_fetch",
                    json!({"url": format!("http://127.0.0.1:{port}/page.txt")}),
                )
            };
            match results.len() {
                0 => bash(serve),
                1 => fetch(results[0].split(' ').skip_while(|it| *it != "port").nth(1).unwrap()),
                2 => fetch(&theirs),
                _ => Reply::say("done"),
            }
        });
        site.begin(&model, &[]).wait().ok();
        let results = model.requests()[3].results();
        assert_says(&results[1], &["the agent's page"]);
        assert_says(&results[2], &["--allow-host localhost:"]);
        assert!(users.visits().is_empty());
    });
}

#[test]
fn a_server_that_was_started_with_the_network_is_the_agents_too() {
    let site = Site::new(System::Native);
    site.write("serve.py", SERVE);
    let start = json!({"command": "python3 serve.py >/dev/null 2>&1", "description": "Serve", "sandbox_permissions": "network"});
    let model = Model::playing([Reply::call("bash", start), bash(CALL)]);
    let mut terminal = Terminal::start(&site, &model, &TASK);
    terminal.allow("y");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(model.requests()[2].results()[1].trim(), "served");
}

#[test]
fn a_push_over_ssh_needs_its_host_and_the_agent_and_no_key_file() {
    let mut site = Site::new(System::Native);
    let (root, ssh) = (site.root.path().to_owned(), site.user.join(".ssh"));
    let (root, ssh) = (root.display(), ssh.display());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    site.prepare(&format!(
        "mkdir {ssh}; ssh-keygen -qN '' -t ed25519 -f {ssh}/id; ssh-keygen -qN '' -t ed25519 -f ../host
         echo git.test $(cat ../host.pub) > {ssh}/known_hosts; mkdir -p /run/sshd 2>/dev/null || true
         echo UserKnownHostsFile {ssh}/known_hosts > {ssh}/config; git config core.sshCommand 'ssh -F {ssh}/config'
         git init -q --bare ../far.git; git commit -q --allow-empty -m first; git remote add origin git.test:{root}/far.git"
    ));
    let options = format!(
        "-D -f /dev/null -h {root}/host -oListenAddress=127.0.0.1:{port} -oStrictModes=no -oPidFile=none -oAuthorizedKeysFile={ssh}/id.pub"
    );
    let sshd = Running::start(site.program("/usr/sbin/sshd").args(options.split(' ')));
    let agent =
        Running::start(site.program("ssh-agent").args(["-D", "-a", &format!("{root}/agent")]));
    site.world.set_env("SSH_AUTH_SOCK", &format!("{root}/agent"));
    site.wait_for_file("../agent");
    wait_until("sshd listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    site.prepare(&format!("ssh-add -q {ssh}/id"));
    site.configure_with("{}", &format!("addresses: {{git.test: '127.0.0.1:{port}'}}"));

    let push = || bash("git push -qu origin HEAD");
    assert_says(
        &site.calls(&["--allow-host", "git.test"], [push()])[0],
        &["--allow-host ssh-agent"],
    );
    assert_says(
        &site.calls(&["--allow-network"], [bash("ssh-add -l")])[0],
        &["--allow-host ssh-agent"],
    );
    let [pushed] =
        site.calls(&["--allow-host", "git.test:22", "--allow-host", "ssh-agent"], [push()]);
    assert_eq!(site.prepare("git -C ../far.git log --all --format=%s").trim(), "first", "{pushed}");
    assert_says(&site.prepare("git status -sb"), &["...origin/"]);
    drop((sshd.kill(), agent.kill()));
}
