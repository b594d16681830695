//! `base64`, `base32` and `basenc`: the encodings of RFC 4648.

use super::lines;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

const OPTIONS: &str = "d|decode i|ignore-garbage w|wrap=";
const BASENC_OPTIONS: &str = "d|decode i|ignore-garbage w|wrap= base64 base64url base32 base32hex base16";
const ALPHABETS: [(&str, &[u8]); 5] = [
    ("base64", b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"),
    ("base64url", b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"),
    ("base32", b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"),
    ("base32hex", b"0123456789ABCDEFGHIJKLMNOPQRSTUV"),
    ("base16", b"0123456789ABCDEF"),
];
const NO_SYMBOL: u8 = u8::MAX;

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, if process.name == "basenc" { BASENC_OPTIONS } else { OPTIONS })?;
    lines::at_most(&options, 1)?;
    let name = options.last_of(&ALPHABETS.map(|(name, _)| name)).unwrap_or(&process.name);
    let Some((_, alphabet)) = ALPHABETS.into_iter().find(|(known, _)| *known == name) else {
        return Err(Failure::new("missing encoding type"));
    };
    let width = options.number("w")?.unwrap_or(76);
    let mut input = Input::open(process, options.files()[0])?;
    if options.has("d") {
        let mut decoder = Decoder::new(alphabet, options.has("i"));
        let invalid = || Failure::new("invalid input");
        while let Some(chunk) = input.chunk().await? {
            decoder.feed(chunk, &mut out.buffer).ok_or_else(invalid)?;
            out.drain().await?;
        }
        return if decoder.may_end() && !decoder.in_padding { Ok(0) } else { Err(invalid()) };
    }
    let (mut symbols, mut column) = (Vec::new(), 0);
    loop {
        let more = input.fill().await?;
        // A multiple of 15 bytes is whole groups in every encoding.
        let length = input.buffered().len();
        let bytes = input.consume(if more { length - length % 15 } else { length });
        match alphabet.len() {
            64 => encode::<3, 4>(bytes, alphabet, &mut symbols),
            32 => encode::<5, 8>(bytes, alphabet, &mut symbols),
            _ => encode::<1, 2>(bytes, alphabet, &mut symbols),
        }
        wrap(&symbols, width, &mut column, &mut out.buffer);
        if !more {
            out.push(if column > 0 { b"\n" } else { b"" });
            return Ok(0);
        }
        out.drain().await?;
    }
}

fn encode<const BYTES: usize, const SYMBOLS: usize>(bytes: &[u8], alphabet: &[u8], symbols: &mut Vec<u8>) {
    let bits = BYTES * 8 / SYMBOLS;
    let alphabet = &alphabet[..1 << bits];
    let spell = |group: &[u8; BYTES]| -> [u8; SYMBOLS] {
        let value = group.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        std::array::from_fn(|at| alphabet[(value >> (bits * (SYMBOLS - 1 - at))) as usize % (1 << bits)])
    };
    let (groups, rest) = bytes.as_chunks::<BYTES>();
    symbols.resize(groups.len() * SYMBOLS, 0);
    symbols.as_chunks_mut().0.iter_mut().zip(groups).for_each(|(spelled, group)| *spelled = spell(group));
    if !rest.is_empty() {
        let mut last = spell(&std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        last[(rest.len() * 8).div_ceil(bits)..].fill(b'=');
        symbols.extend_from_slice(&last);
    }
}

fn wrap(mut symbols: &[u8], width: usize, column: &mut usize, out: &mut Vec<u8>) {
    if width > 0 {
        while let Some((line, rest)) = symbols.split_at_checked(width - *column) {
            out.extend_from_slice(line);
            out.push(b'\n');
            (symbols, *column) = (rest, 0);
        }
        *column += symbols.len();
    }
    out.extend_from_slice(symbols);
}

struct Decoder {
    values: [u8; 256],
    bits_a_symbol: u32,
    ignore_garbage: bool,
    /// Its last `bits` bits do not make a byte yet.
    value: u32,
    bits: u32,
    in_padding: bool,
}

impl Decoder {
    fn new(alphabet: &[u8], ignore_garbage: bool) -> Self {
        let mut values = [NO_SYMBOL; 256];
        for (value, symbol) in (0..).zip(alphabet) {
            values[usize::from(*symbol)] = value;
            if alphabet.len() == 16 {
                values[usize::from(symbol.to_ascii_lowercase())] = value;
            }
        }
        Self { values, bits_a_symbol: alphabet.len().ilog2(), ignore_garbage, value: 0, bits: 0, in_padding: false }
    }

    /// Whether no symbol is left over, and the bits that are left are zero.
    fn may_end(&self) -> bool {
        self.bits < self.bits_a_symbol && self.value.is_multiple_of(1 << self.bits)
    }

    /// `None` if the input is invalid.
    fn feed(&mut self, chunk: &[u8], out: &mut Vec<u8>) -> Option<()> {
        for &symbol in chunk {
            let value = self.values[usize::from(symbol)];
            if value != NO_SYMBOL && !self.in_padding {
                self.value = self.value << self.bits_a_symbol | u32::from(value);
                self.bits += self.bits_a_symbol;
                if self.bits >= 8 {
                    self.bits -= 8;
                    out.push((self.value >> self.bits) as u8);
                }
            } else if symbol == b'=' && (self.in_padding || (self.bits > 0 && self.may_end())) {
                // The padding lasts until the group is full.
                self.bits = (self.bits + self.bits_a_symbol) % 8;
                self.in_padding = self.bits > 0;
            } else if symbol != b'\n' && (!self.ignore_garbage || symbol == b'=' || value != NO_SYMBOL) {
                return None;
            }
        }
        Some(())
    }
}
