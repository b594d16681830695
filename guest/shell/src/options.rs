//! The options of `set` and `shopt`.

use crate::text::is_one_of;
use sys::notice;

/// Only those that change something here have a name in code. Each is a bit's position in `Options`.
#[derive(Clone, Copy)]
pub struct Flag(usize);

/// Those of `set -o` with their letters, and then those of `shopt`. A `+` marks one that starts out set.
const NAMES: [&str; 84] = [
    "allexport a",
    "+braceexpand B",
    "emacs",
    "errexit e",
    "errtrace E",
    "functrace T",
    "+hashall h",
    "histexpand H",
    "history",
    "ignoreeof",
    "+interactive-comments",
    "keyword k",
    "monitor m",
    "noclobber C",
    "noexec n",
    "noglob f",
    "nolog",
    "notify b",
    "nounset u",
    "onecmd t",
    "physical P",
    "pipefail",
    "posix",
    "privileged p",
    "verbose v",
    "vi",
    "xtrace x",
    "autocd",
    "assoc_expand_once",
    "cdable_vars",
    "cdspell",
    "checkhash",
    "checkjobs",
    "+checkwinsize",
    "+cmdhist",
    "compat31",
    "compat32",
    "compat40",
    "compat41",
    "compat42",
    "compat43",
    "compat44",
    "+complete_fullquote",
    "direxpand",
    "dirspell",
    "dotglob",
    "execfail",
    "expand_aliases",
    "extdebug",
    "extglob",
    "+extquote",
    "failglob",
    "+force_fignore",
    "+globasciiranges",
    "+globskipdots",
    "globstar",
    "gnu_errfmt",
    "histappend",
    "histreedit",
    "histverify",
    "+hostcomplete",
    "huponexit",
    "inherit_errexit",
    "+interactive_comments",
    "lastpipe",
    "lithist",
    "localvar_inherit",
    "localvar_unset",
    "login_shell",
    "mailwarn",
    "no_empty_cmd_completion",
    "nocaseglob",
    "nocasematch",
    "noexpand_translation",
    "nullglob",
    "+patsub_replacement",
    "+progcomp",
    "progcomp_alias",
    "+promptvars",
    "restricted_shell",
    "shift_verbose",
    "+sourcepath",
    "varredir_close",
    "xpg_echo",
];
const FIRST_SHOPT: usize = 27;
/// These would change what a script does, and are not built, so they cannot be set.
const REFUSED: &str = "compat31 compat32 compat40 compat41 compat42 compat43 compat44 onecmd restricted_shell";

/// These can be changed, but only some of what they do in bash is built, so that gives a warning.
const PARTIAL: &str = "extdebug extquote history ignoreeof privileged promptvars";

pub fn warn_of_partial(name: &str) {
    notice::give(format_args!("the option {name} does only a part of what it does in bash"));
}

/// Finds an option while compiling, so that a misspelt name does not build.
const fn flag(name: &str) -> Flag {
    let mut index = 0;
    loop {
        let (entry, name) = (NAMES[index].as_bytes(), name.as_bytes());
        let (start, mut length) = ((entry[0] == b'+') as usize, 0);
        while length < name.len() && start + length < entry.len() && entry[start + length] == name[length] {
            length += 1;
        }
        if length == name.len() && (start + length == entry.len() || entry[start + length] == b' ') {
            return Flag(index);
        }
        index += 1;
    }
}

macro_rules! flags {
    ($($constant:ident $name:literal)*) => { $(pub const $constant: Flag = flag($name);)* };
}

flags! {
    ALLEXPORT "allexport" BRACEEXPAND "braceexpand" ERREXIT "errexit" ERRTRACE "errtrace" FUNCTRACE "functrace"
    HASHALL "hashall" KEYWORD "keyword" MONITOR "monitor" PRIVILEGED "privileged"
    NOCLOBBER "noclobber" NOEXEC "noexec" NOGLOB "noglob" NOUNSET "nounset" PHYSICAL "physical"
    PIPEFAIL "pipefail" POSIX "posix" VERBOSE "verbose" XTRACE "xtrace" ASSOC_EXPAND_ONCE "assoc_expand_once"
    CDABLE_VARS "cdable_vars" CHECKHASH "checkhash" LOGIN_SHELL "login_shell"
    DOTGLOB "dotglob" EXECFAIL "execfail" EXPAND_ALIASES "expand_aliases" EXTDEBUG "extdebug"
    EXTGLOB "extglob" FAILGLOB "failglob" GLOBSKIPDOTS "globskipdots" GLOBSTAR "globstar"
    INHERIT_ERREXIT "inherit_errexit" LASTPIPE "lastpipe" LOCALVAR_INHERIT "localvar_inherit"
    LOCALVAR_UNSET "localvar_unset" NOCASEGLOB "nocaseglob" NOCASEMATCH "nocasematch" NULLGLOB "nullglob"
    PATSUB_REPLACEMENT "patsub_replacement" SHIFT_VERBOSE "shift_verbose" SOURCEPATH "sourcepath"
    VARREDIR_CLOSE "varredir_close" XPG_ECHO "xpg_echo"
}

impl Flag {
    pub fn all(of_shopt: bool) -> impl Iterator<Item = Self> {
        if of_shopt { FIRST_SHOPT..NAMES.len() } else { 0..FIRST_SHOPT }.map(Self)
    }

    pub fn named(name: &[u8], of_shopt: bool) -> Option<Self> {
        Self::all(of_shopt).find(|flag| flag.name().as_bytes() == name)
    }

    pub fn lettered(letter: u8) -> Option<Self> {
        Self::all(false).find(|flag| NAMES[flag.0].as_bytes().ends_with(&[b' ', letter]))
    }

    pub fn name(self) -> &'static str {
        NAMES[self.0].trim_start_matches('+').split(' ').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Options(u128);

impl Options {
    pub fn initial() -> Self {
        const {
            let (mut bits, mut index) = (0, 0);
            while index < NAMES.len() {
                bits |= ((NAMES[index].as_bytes()[0] == b'+') as u128) << index;
                index += 1;
            }
            Self(bits)
        }
    }

    /// Makes those of `set` as they are in `other`, and leaves those of `shopt`.
    pub fn copy_flags(&mut self, other: Self) {
        let mask = (1 << FIRST_SHOPT) - 1;
        self.0 = self.0 & !mask | other.0 & mask;
    }

    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.0 & (1 << flag.0) != 0
    }

    pub fn set(&mut self, flag: Flag, on: bool) {
        self.0 = self.0 & !(1 << flag.0) | u128::from(on) << flag.0;
    }

    /// As `set`, for an option that a script has named.
    pub fn request(&mut self, flag: Flag, on: bool) -> Result<(), String> {
        let name = flag.name();
        if on != Self::initial().has(flag) && is_one_of(name.as_bytes(), PARTIAL) {
            warn_of_partial(name);
        }
        if on && is_one_of(name.as_bytes(), REFUSED) {
            return Err(format!("{name}: this option is not supported"));
        } else if flag.0 == LOGIN_SHELL.0 {
            return Ok(());
        } else if flag.0 == POSIX.0 && on != self.has(POSIX) {
            self.set(EXPAND_ALIASES, on);
            self.set(INHERIT_ERREXIT, on || self.has(INHERIT_ERREXIT));
        } else if flag.0 == EXTDEBUG.0 {
            self.set(FUNCTRACE, on);
            self.set(ERRTRACE, on);
        }
        self.set(flag, on);
        Ok(())
    }

    /// `$-`.
    pub fn letters(self) -> Vec<u8> {
        b"abefhkmnptuvxBCEHPT"
            .iter()
            .copied()
            .filter(|l| Flag::lettered(*l).is_some_and(|flag| self.has(flag)))
            .collect()
    }

    /// `$SHELLOPTS` or `$BASHOPTS`.
    pub fn listed(self, of_shopt: bool) -> Vec<u8> {
        Flag::all(of_shopt).filter(|flag| self.has(*flag)).map(Flag::name).collect::<Vec<_>>().join(":").into()
    }
}
