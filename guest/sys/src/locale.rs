//! There are two locales, `C` and `C.UTF-8`. Another gives a warning where it is in force and would change an answer.

use crate::notice;
use crate::process::{Env, Process};

/// What a locale decides.
#[derive(Clone, Copy, PartialEq)]
pub enum Aspect {
    Characters,
    Order,
    DecimalPoint,
    Thousands,
    Time,
}

impl Aspect {
    /// The first of them that is not empty names the locale.
    pub fn variables(self) -> [&'static str; 3] {
        let own = match self {
            Self::Characters => "LC_CTYPE",
            Self::Order => "LC_COLLATE",
            Self::DecimalPoint | Self::Thousands => "LC_NUMERIC",
            Self::Time => "LC_TIME",
        };
        ["LC_ALL", own, "LANG"]
    }

    fn chosen(self, env: &Env) -> &[u8] {
        let name = self.variables().into_iter().filter_map(|name| env.get(name)).find(|name| !name.is_empty());
        name.map_or(b"", |name| name.as_bytes())
    }

    /// Says that something depends on this aspect of the locale `name`.
    pub fn note_use(self, name: &[u8]) {
        let is_alike = match self {
            Self::Characters => is_utf8(name),
            Self::DecimalPoint => name.starts_with(b"en_US") || name.starts_with(b"en_GB"),
            _ => false,
        };
        if is_regional(name) && !is_alike {
            notice::give(format_args!("there is no locale {:?}, so C.UTF-8 is used", String::from_utf8_lossy(name)));
        }
    }
}

/// A name such as `de_DE` or `en_US.UTF-8`, which a real system may have.
fn is_regional(name: &[u8]) -> bool {
    matches!(name, [b'a'..=b'z', b'a'..=b'z', b'_', b'A'..=b'Z', ..] | [b'a'..=b'z', _, _, b'_', b'A'..=b'Z', ..])
}

fn is_utf8(name: &[u8]) -> bool {
    let encoding = name.rsplit(|byte| *byte == b'.').next().unwrap_or_default();
    encoding.eq_ignore_ascii_case(b"UTF-8") || encoding.eq_ignore_ascii_case(b"utf8")
}

/// Whether the locale makes each byte a character. Nothing if no system has one of that name.
pub fn counts_bytes(name: &[u8]) -> Option<bool> {
    match name {
        b"C.UTF-8" => Some(false),
        b"" | b"C" | b"POSIX" => Some(true),
        _ => (is_regional(name) || (name.starts_with(b"C.") && is_utf8(name))).then_some(false),
    }
}

/// Whether a command is to take bytes in place of UTF-8, as with `LC_ALL=C` or with no locale at all.
pub fn is_c_locale(env: &Env) -> bool {
    let name = Aspect::Characters.chosen(env);
    Aspect::Characters.note_use(name);
    counts_bytes(name).unwrap_or(true)
}

/// Whether a format of `strftime` has a name or a layout of the locale's.
pub fn shapes_time(format: &[u8]) -> bool {
    let mut letters = format.split(|byte| *byte == b'%').skip(1).filter_map(|rest| {
        rest.iter().find(|byte| !matches!(byte, b'-' | b'_' | b'^' | b'#' | b'0'..=b'9' | b'E' | b'O'))
    });
    letters.any(|letter| b"aAbBchpPrxX".contains(letter))
}

/// Notes what the real command of this name would take from its locale, apart from its characters.
pub(crate) fn note_command(process: &Process) {
    let any = |fits: &dyn Fn(&str) -> bool| process.args.iter().any(|word| fits(word));
    let is_fixed = |word: &str| ["+", "-I", "-R", "--iso", "--rfc"].iter().any(|start| word.starts_with(start));
    let aspects: &[Aspect] = match &*process.name {
        "comm" | "join" | "tree" => &[Aspect::Order],
        "expr" if any(&|word| word.starts_with(['<', '>'])) => &[Aspect::Order],
        "ls" => &[Aspect::Order, Aspect::Time],
        "sort" => &[Aspect::Order, Aspect::Thousands],
        "numfmt" if any(&|word| word.starts_with("--g") || word.contains('\'')) => &[Aspect::Thousands],
        "numfmt" => &[Aspect::DecimalPoint],
        "seq" if any(&|word| word.contains(['.', '%'])) => &[Aspect::DecimalPoint],
        "date" if !any(&is_fixed) || any(&|word| shapes_time(word.as_bytes())) => &[Aspect::Time],
        "awk" | "gawk" | "jq" if any(&|word| word.contains("strf") && shapes_time(word.as_bytes())) => &[Aspect::Time],
        "awk" | "gawk" if any(&|word| word.contains("%'")) => &[Aspect::Thousands],
        _ => &[],
    };
    aspects.iter().for_each(|aspect| aspect.note_use(aspect.chosen(&process.env)));
}
