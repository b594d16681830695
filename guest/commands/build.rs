//! Writes the code pages for `iconv`. Linking `encoding_rs` itself would bring its large tables for East Asia along.

use encoding_rs::{Encoding, ISO_8859_2, ISO_8859_15, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};
use oem_cp::code_table::{DECODING_TABLE_CP437, DECODING_TABLE_CP850};
use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytes: Vec<u8> = (0x80..=u8::MAX).collect();
    let standard = |encoding: &'static Encoding| encoding.decode_without_bom_handling(&bytes).0.into_owned();
    // The web's standard fills the gaps of these pages with control characters, where `iconv` refuses the byte.
    let windows = |encoding| standard(encoding).replace(char::is_control, "?");
    let pages: [(&str, String); _] = [
        ("ISO88591 LATIN1 L1 CP819", bytes.iter().copied().map(char::from).collect()),
        ("CP1252 WINDOWS1252", windows(WINDOWS_1252)),
        ("ISO885915 LATIN9", standard(ISO_8859_15)),
        ("ISO88592 LATIN2", standard(ISO_8859_2)),
        ("CP1250 WINDOWS1250", windows(WINDOWS_1250)),
        ("CP1251 WINDOWS1251", windows(WINDOWS_1251)),
        ("CP437 IBM437", DECODING_TABLE_CP437.iter().collect()),
        ("CP850 IBM850", DECODING_TABLE_CP850.iter().collect()),
    ];
    println!("cargo::rerun-if-changed=build.rs");
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("pages.rs"), format!("&{pages:?}"))?)
}
