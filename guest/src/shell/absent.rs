//! Commands that are left out, since here they could only pretend, and what to say when a script wants one.

use bashkit::{Builtin, BuiltinContext, CommandResolver, ExecResult, Result, async_trait};
use std::sync::Arc;

const LEFT_OUT: &[&str] = &[
    "curl", "wget", "http", "sudo", "ps", "pgrep", "pkill", "df", "free", "uptime", "who", "users", "watch", "mkfifo",
];

pub fn is_left_out(name: &str) -> bool {
    LEFT_OUT.contains(&name)
}

pub struct Hints;

impl CommandResolver for Hints {
    fn resolve(&self, name: &str) -> Option<Arc<dyn Builtin>> {
        let hint = match name {
            "curl" | "wget" | "http" | "ssh" | "nc" => {
                "there is no network here; `tools` lists what you may call with `tool NAME --key value`"
            }
            "python" | "python3" | "perl" | "ruby" => "use `node`, `awk` or `jq`",
            "pip" | "pip3" | "npm" | "npx" | "apt" | "apt-get" => "nothing can be installed here",
            _ => return None,
        };
        Some(Arc::new(NotFound(format!("bash: {name}: command not found: {hint}\n"))))
    }
}

struct NotFound(String);

#[async_trait]
impl Builtin for NotFound {
    async fn execute(&self, _: BuiltinContext<'_>) -> Result<ExecResult> {
        Ok(ExecResult::err(self.0.clone(), 127))
    }
}
