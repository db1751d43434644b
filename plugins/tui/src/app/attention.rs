//! Tells a user who is looking elsewhere that the agent needs them, or has finished a long turn.

use std::{io, time::Duration};

use dsh_projections::{ChatActivity, ChatStatus, glimpse};
use tokio::time::Instant;

use crate::terminal::Screen;

const LONG_TURN: Duration = Duration::from_secs(5);
/// In a terminal that does not report its focus, a user who has pressed no key for this long is away.
const SILENCE: Duration = Duration::from_secs(30);

pub struct Attention {
    is_on: bool,
    /// It is `None` until the terminal has reported its focus.
    has_focus: Option<bool>,
    last_input: Instant,
    /// When the work that is under way began.
    began: Option<Instant>,
    /// Whether the open request has been announced.
    has_called: bool,
    /// What the window's title says, until the user is back.
    news: Option<&'static str>,
}

impl Attention {
    pub fn new(is_on: bool) -> Self {
        let (has_focus, began, has_called, news) = Default::default();
        Self { is_on, has_focus, last_input: Instant::now(), began, has_called, news }
    }

    pub fn focus(&mut self, has_focus: bool) {
        self.has_focus = Some(has_focus);
    }

    pub fn input(&mut self) {
        (self.last_input, self.has_focus) = (Instant::now(), self.has_focus.and(Some(true)));
    }

    /// Call it before each frame. News takes the place of the usual title, which is a plugin's.
    pub fn update(
        &mut self,
        status: &ChatStatus,
        (is_working, is_asking): (bool, bool),
        usual_title: Option<String>,
        screen: &mut Screen,
    ) -> io::Result<()> {
        let is_away =
            self.is_on && self.has_focus.map_or(self.last_input.elapsed() > SILENCE, |it| !it);
        let ended = self.began.take_if(|_| !is_working);
        self.began = self.began.or(is_working.then(Instant::now));
        let news = match status.activity {
            _ if is_asking => Some("Waiting for you").filter(|_| !self.has_called),
            _ if ended.is_none_or(|began| began.elapsed() < LONG_TURN) => None,
            ChatActivity::Stopped => Some("Stopped"),
            _ => Some("Finished"),
        };
        if self.has_called && !is_asking {
            self.news = None;
        }
        self.has_called = is_asking && (self.has_called || is_away);
        let title = |news| format!("dsh: {news} · {}", glimpse(&status.title, 40));
        self.news = news.or(self.news).filter(|_| is_away);
        if let Some(news) = news.filter(|_| is_away) {
            screen.notify(&title(news))?;
        }
        screen.entitle(self.news.map(title).or(usual_title))
    }
}
