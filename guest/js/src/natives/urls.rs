//! URLs, by the WHATWG standard. One crosses to JavaScript as its parts, in the order of `PARTS` in lib/url.js.

use super::text::Text;
use rquickjs::function::Func;
use rquickjs::{Object, Result};
use url::{Url, quirks};

fn parts(url: &Url) -> Vec<String> {
    let origin = quirks::origin(url);
    let parts = [
        quirks::href(url),
        &origin,
        quirks::protocol(url),
        quirks::username(url),
        quirks::password(url),
        quirks::host(url),
        quirks::hostname(url),
        quirks::port(url),
        quirks::pathname(url),
        quirks::search(url),
        quirks::hash(url),
    ];
    parts.map(str::to_owned).into()
}

fn parse(input: Text, base: Option<Text>) -> Option<Vec<String>> {
    let base = base.map(|base| Url::parse(&base.0)).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(&input.0).ok().as_ref().map(parts)
}

fn change(href: Text, part: String, Text(value): Text) -> Option<Vec<String>> {
    let url = &mut Url::parse(&href.0).ok()?;
    // The standard has a setter ignore a value that does not fit.
    match part.as_str() {
        "protocol" => quirks::set_protocol(url, &value).unwrap_or_default(),
        "username" => quirks::set_username(url, &value).unwrap_or_default(),
        "password" => quirks::set_password(url, &value).unwrap_or_default(),
        "host" => quirks::set_host(url, &value).unwrap_or_default(),
        "hostname" => quirks::set_hostname(url, &value).unwrap_or_default(),
        "port" => quirks::set_port(url, &value).unwrap_or_default(),
        "pathname" => quirks::set_pathname(url, &value),
        "search" => quirks::set_search(url, &value),
        "hash" => quirks::set_hash(url, &value),
        _ => return None,
    }
    Some(parts(url))
}

pub fn install(native: &Object<'_>) -> Result<()> {
    native.set("parseUrl", Func::from(parse))?;
    native.set("changeUrl", Func::from(change))
}
