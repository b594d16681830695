//! `tree`.

use super::{cannot, paths};
use sys::common::{Options, Outcome, Output, glob};
use sys::process::Process;
use sys::vfs::{self, Errno, Kind};

struct Tree<'a> {
    options: &'a Options,
    text: String,
    folders: usize,
    files: usize,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "a d f L= I= P= dirsfirst noreport")?;
    let levels = options.number("L")?.unwrap_or(usize::MAX);
    let (here, mut tree) = ([".".to_owned()], Tree { options: &options, text: String::new(), folders: 0, files: 0 });
    for name in if options.operands.is_empty() { &here[..] } else { &options.operands } {
        tree.text += &format!("{name}\n");
        tree.folders += 1;
        tree.draw(name, &process.path(name), "", levels).map_err(cannot("open directory", name))?;
    }
    if !options.has("noreport") {
        let count = |count, one, many| format!("{count} {}", if count == 1 { one } else { many });
        let files = if options.has("d") { String::new() } else { format!(", {}", count(tree.files, "file", "files")) };
        tree.text += &format!("\n{}{files}\n", count(tree.folders, "directory", "directories"));
    }
    out.write(tree.text.as_bytes()).await.map(|()| 0)
}

impl Tree<'_> {
    fn is_shown(&self, name: &str, is_dir: bool) -> bool {
        let matches =
            |key| self.options.values(key).flat_map(|list| list.split('|')).any(|one| glob::matches(one, name));
        let is_wanted = is_dir || !(self.options.has("d") || (self.options.has("P") && !matches("P")));
        is_wanted && !matches("I") && (self.options.has("a") || !name.starts_with('.'))
    }

    fn draw(&mut self, shown: &str, path: &str, indent: &str, levels: usize) -> Result<(), Errno> {
        let mut entries = vfs::list(path)?;
        let is_dir = |name: &str| paths::is_dir(&paths::child(path, name));
        entries.retain(|(name, _)| levels > 0 && self.is_shown(name, is_dir(name)));
        let (first, last): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(name, _)| self.options.has("dirsfirst") && is_dir(name));
        for (index, (name, stat)) in first.into_iter().chain(last).enumerate() {
            let (branch, below) =
                if index + 1 == entries.len() { ("└── ", "    ") } else { ("├── ", "│\u{a0}\u{a0} ") };
            let (whole, path) = (paths::child(shown, name), paths::child(path, name));
            let target = vfs::read_link(&path).map_or(String::new(), |target| format!(" -> {target}"));
            self.text += &format!("{indent}{branch}{}{target}\n", if self.options.has("f") { &whole } else { name });
            *if is_dir(name) { &mut self.folders } else { &mut self.files } += 1;
            if stat.kind == Kind::Dir {
                self.draw(&whole, &path, &format!("{indent}{below}"), levels - 1)?;
            }
        }
        Ok(())
    }
}
