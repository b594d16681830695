//! What to say when a script wants a command that is not here.

use bashkit::{Builtin, BuiltinContext, CommandResolver, ExecResult, Result, async_trait};
use std::sync::Arc;

pub struct Hints;

impl CommandResolver for Hints {
    fn resolve(&self, name: &str) -> Option<Arc<dyn Builtin>> {
        let hint = match name {
            "curl" | "wget" | "http" | "ssh" | "nc" => {
                "there is no network here; `tools` lists what you may call with `tool NAME --key value`"
            }
            "python" | "python3" | "perl" | "ruby" => "use `node`, `awk` or `jq`",
            "pip" | "pip3" | "npm" | "npx" | "apt" | "apt-get" => "nothing can be installed here",
            "rg" => "use `grep -r`",
            "patch" | "ed" | "vi" | "vim" | "nano" => "use `sed -i`, or write the file anew",
            "less" | "more" => "use `cat`",
            "man" | "help" => "`COMMAND --help` lists a command's options",
            "openssl" => "use `sha256sum`, `base64`, `uuidgen` or `node`",
            "sudo" => "there is one user here",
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
