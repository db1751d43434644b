//! The parts of an address that can be secret, as they are written: a parser would re-encode them,
//! and refuse the addresses of databases that list several hosts.

use super::{looks_issued, names_a_secret, shape};

pub struct Url<'a> {
    /// All before the `@`.
    login: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Url<'a> {
    pub fn all_in(text: &'a str) -> impl Iterator<Item = Self> {
        text.split("://").skip(1).map(|rest| {
            let rest = rest.split(|c: char| c.is_whitespace() || "\"'`".contains(c)).next();
            let rest = rest.unwrap_or_default();
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            let query = rest.split_once(['?', ';']).unwrap_or_default().1;
            Self { login, host, path: path.split('?').next().unwrap_or_default(), query }
        })
    }

    pub fn bare_password(&self) -> Option<String> {
        self.login.split_once(':').map(|it| it.1.to_owned()).filter(|it| !it.is_empty())
    }

    /// A password that could be an ordinary word is looked for only together with its user and host.
    pub fn password(&self) -> Option<String> {
        let in_context = || format!("{}@{}", self.login, self.host);
        self.bare_password().map(|it| if looks_issued(&it) { it } else { in_context() })
    }

    /// Whether the login is that of a database for development, or one from a template.
    pub fn has_dummy_password(&self) -> bool {
        let (user, password) = self.login.split_once(':').unwrap_or_default();
        let is_local =
            ["localhost", "127.0.0.1", "[::1]"].iter().any(|it| self.host.starts_with(it));
        let is_word = !shape::mixes_letters_and_digits(password);
        !looks_issued(password)
            && (password == user
                || password.starts_with('$')
                || shape::is_dummy(password)
                || is_word && (is_local || names_a_secret(password)))
    }

    /// The tokens in the place of the user and in the query and, with `in_path`, those in the path.
    pub fn tokens(&self, in_path: bool) -> impl Iterator<Item = String> {
        let user = self.login.split(':').take(1);
        let parts = self.path.split('/').filter(move |_| in_path).chain(user);
        let fields = self.query.split(['&', ';', '#']).filter_map(|field| field.split_once('='));
        let named = fields.filter(move |(name, value)| {
            names_a_secret(name) && !value.is_empty() && !shape::is_dummy(value)
                || in_path && shape::has_long_random_run(value)
        });
        let in_context = |(name, value): (&str, &str)| match looks_issued(value) {
            true => value.to_owned(),
            false => format!("{name}={value}"),
        };
        parts
            .filter(|part| shape::has_long_random_run(part))
            .map(String::from)
            .chain(named.map(in_context))
    }
}
