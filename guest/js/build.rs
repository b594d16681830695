//! Bundles typescript/strip.js with sucrase, as the body of a library module. It is compressed, since few scripts need it.

use flate2::Compression;
use flate2::write::DeflateEncoder;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=typescript/strip.js");
    println!("cargo::rerun-if-changed=typescript/package-lock.json");
    let bundle = Command::new("node")
        .args(["node_modules/esbuild/bin/esbuild", "strip.js", "--bundle", "--minify", "--log-level=warning"])
        .args(["--global-name=bundle", "--footer:js=return bundle;"])
        .current_dir("typescript")
        .stderr(Stdio::inherit())
        .output()?;
    if !bundle.status.success() {
        return Err("esbuild failed; guest/build.py installs it".into());
    }
    let mut packed = DeflateEncoder::new(Vec::new(), Compression::best());
    packed.write_all(&bundle.stdout)?;
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("sucrase.deflate"), packed.finish()?)?)
}
