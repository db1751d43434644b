//! What the globals of `web.js` leave to libraries. Bytes pass as text with one character for each.

use rquickjs::{Ctx, Exception, Function, Object, Result};
use url::{Url, quirks};

pub fn globals<'js>(ctx: Ctx<'js>) -> Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    native.set("url", Function::new(ctx.clone(), url)?)?;
    native.set("encode", Function::new(ctx.clone(), |text: String| spell(text.as_bytes()))?)?;
    native.set("decode", Function::new(ctx.clone(), decode)?)?;
    native.set("random", Function::new(ctx.clone(), random)?)?;
    super::evaluate(&ctx, "host", include_str!("web.js"))?.call((native,))
}

fn spell(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn decode(spelled: String) -> String {
    String::from_utf8_lossy(&spelled.chars().map(|it| it as u8).collect::<Vec<_>>()).into()
}

fn random(ctx: Ctx<'_>, count: u32) -> Result<String> {
    let mut bytes = vec![0; count.min(1 << 16) as usize];
    getrandom::fill(&mut bytes).map_err(|it| Exception::throw_message(&ctx, &it.to_string()))?;
    Ok(spell(&bytes))
}

/// The parts of a URL, in the order that `web.js` names them, once `part` has been set to `value`.
fn url(text: String, base: Option<String>, part: String, value: String) -> Option<Vec<String>> {
    let mut url = match base {
        Some(base) => Url::parse(&base).ok()?.join(&text).ok()?,
        None => Url::parse(&text).ok()?,
    };
    // A value that does not fit is passed over, as browsers do.
    match &*part {
        "protocol" => quirks::set_protocol(&mut url, &value).unwrap_or_default(),
        "username" => quirks::set_username(&mut url, &value).unwrap_or_default(),
        "password" => quirks::set_password(&mut url, &value).unwrap_or_default(),
        "host" => quirks::set_host(&mut url, &value).unwrap_or_default(),
        "hostname" => quirks::set_hostname(&mut url, &value).unwrap_or_default(),
        "port" => quirks::set_port(&mut url, &value).unwrap_or_default(),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    let parts: [fn(&Url) -> &str; 10] = [
        quirks::href,
        quirks::protocol,
        quirks::username,
        quirks::password,
        quirks::host,
        quirks::hostname,
        quirks::port,
        quirks::pathname,
        quirks::search,
        quirks::hash,
    ];
    Some(parts.iter().map(|part| part(&url).into()).chain([quirks::origin(&url)]).collect())
}
