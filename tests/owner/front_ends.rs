//! One message through each front end, as its own users would send it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use super::*;
use crate::{
    tui::screen::Screen,
    web::{server::Server, tab::Tab},
};

#[derive(Clone, Copy, Debug)]
pub enum FrontEnd {
    Headless,
    Terminal,
    Web,
    Acp,
    Sdk,
}

pub const ALL: [FrontEnd; 5] =
    [FrontEnd::Headless, FrontEnd::Terminal, FrontEnd::Web, FrontEnd::Acp, FrontEnd::Sdk];

impl FrontEnd {
    /// Sends it to a stored session, waits for as long as the front end says that the turn lasts,
    /// and gives all that the front end showed of how it ended.
    pub fn say(self, world: &World, model: &Model, session: &str, text: &str) -> String {
        match self {
            Self::Headless => {
                let ended = world.run(model, &["resume", session, text]);
                format!("{}{}", ended.stdout, ended.stderr)
            }
            Self::Terminal => {
                let ends = || of_type(&world.events_of(session), "turn/end").len();
                let (before, mut screen) =
                    (ends(), Screen::open(world, model, &["resume", session, text]));
                wait_until("the turn has ended", || {
                    ["Ask anything", "Enter to go on"].iter().any(|it| screen.text().contains(it))
                        && ends() > before
                });
                screen.quit();
                screen.all()
            }
            Self::Web => {
                let server = Server::start(world, model);
                let mut tab = Tab::open(&server, session);
                let ends = |tab: &Tab| {
                    tab.items.iter().filter(|it| it["body"]["type"] == "turn-end").count()
                };
                let before = ends(&tab);
                server
                    .call("session/send", json!({"session": session, "id": "sent", "text": text}));
                tab.until(|tab| ends(tab) > before && tab.view["holder"] == "nobody");
                json!(tab.items).to_string()
            }
            Self::Acp => {
                let mut peer = Peer::start(world, model, "acp");
                peer.ask("initialize", json!({"protocolVersion": 1}));
                peer.ask(
                    "session/resume",
                    json!({"sessionId": session, "cwd": world.workspace, "mcpServers": []}),
                );
                peer.ask(
                    "session/prompt",
                    json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}),
                )
            }
            Self::Sdk => {
                let mut peer = Peer::sdk(world, model);
                peer.prompt(session, text)
                    + &peer.ask("session/wait", json!({"sessionId": session}))
            }
        }
    }
}

/// A program that talks to `dsh` on its stdin and stdout.
pub struct Peer(pub Child, BufReader<ChildStdout>);

impl Peer {
    fn start(world: &World, model: &Model, command: &str) -> Self {
        Self::from(world.command(&[command]).env("DEEPSEEK_BASE_URL", model.url()))
    }

    pub fn from(command: &mut std::process::Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn sdk(world: &World, model: &Model) -> Self {
        Self::start(world, model, "sdk").initialized(world)
    }

    pub fn initialized(mut self, world: &World) -> Self {
        self.ask(
            "initialize",
            json!({"cwd": world.workspace, "provider": "deepseek", "model": "deepseek-flash"}),
        );
        self
    }

    pub fn prompt(&mut self, session: &str, text: &str) -> String {
        self.ask(
            "session/prompt",
            json!({"sessionId": session, "contentBlocks": [{"type": "text", "text": text}]}),
        )
    }

    /// Gives all that was said up to and including the answer.
    pub fn ask(&mut self, method: &str, params: Value) -> String {
        let frame = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.0.stdin.as_mut().unwrap(), "{frame}").unwrap();
        let mut said = String::new();
        for line in (&mut self.1).lines().map(Result::unwrap) {
            said += &line;
            if line.parse::<Value>().unwrap().get("method").is_none() {
                return said;
            }
        }
        panic!("dsh ended without answering {method}: {said}");
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        std::io::copy(&mut self.1, &mut std::io::sink()).ok();
        self.0.wait().unwrap();
    }
}
