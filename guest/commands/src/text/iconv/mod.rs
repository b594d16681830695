//! `iconv`: text from one encoding to another.

mod tables;

use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;

const UNICODE_NAMES: &str = "ASCII UTF-8 UTF-16 UTF-16LE UTF-16BE UTF-32 UTF-32LE UTF-32BE";

enum Encoding {
    Utf8,
    /// UTF-16 or UTF-32, by the bytes in a unit. `marked` until the byte order mark has had its turn.
    Wide {
        unit: usize,
        big_endian: bool,
        marked: bool,
    },
    /// The characters of the bytes from 128 on.
    Page(Vec<char>),
}

/// What the start of some bytes holds, and how many it takes.
enum Decoded {
    Character(char, usize),
    Mark(usize),
    Invalid(usize),
    Incomplete,
}

struct Converter {
    from: Encoding,
    to: Encoding,
    transliterate: bool,
    skip_invalid: bool,
    has_skipped: bool,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, "f|from-code= t|to-code= c l|list o|output=")?;
    if options.has("l") {
        let pages = tables::PAGES.iter().flat_map(|(names, ..)| names.split(' '));
        UNICODE_NAMES.split(' ').chain(pages).for_each(|name| out.push(format!("{name}//\n").as_bytes()));
        return Ok(0);
    }
    let [from, to] = ["f", "t"].map(|key| options.value(key).unwrap_or_default().to_ascii_uppercase());
    let mut converter = Converter {
        from: Encoding::named(&from)?,
        to: Encoding::named(&to)?,
        transliterate: to.contains("/TRANSLIT"),
        skip_invalid: options.has("c") || to.contains("/IGNORE"),
        has_skipped: false,
    };
    // The inputs are opened first, since the output may be one of them.
    let inputs = options.files().iter().map(|name| Input::open(process, name)).collect::<Result<Vec<_>, _>>()?;
    let target = options.value("o").filter(|name| *name != "-");
    let mut file = target.map(|name| Output::create(process, name, false)).transpose()?;
    let out = file.as_mut().unwrap_or(out);
    for mut input in inputs {
        converter.from = Encoding::named(&from)?;
        let converted = converter.file(&mut input, out).await;
        out.flush().await.and(converted)?;
    }
    if converter.has_skipped && !options.has("c") {
        return Err(Failure::new("illegal input sequences were left out"));
    }
    Ok(0)
}

impl Converter {
    async fn file(&mut self, input: &mut Input, out: &mut Output) -> Result<(), Failure> {
        let mut position = 0u64;
        while input.fill().await? {
            let (used, is_valid) = self.convert(input.buffered(), &mut out.buffer);
            position += input.consume(used).len() as u64;
            if !is_valid {
                return Err(Failure::new(format!("illegal input sequence at position {position}")));
            }
            out.drain().await?;
        }
        if input.buffered().is_empty() {
            Ok(())
        } else {
            Err(Failure::new("incomplete character at the end of the input"))
        }
    }

    /// How many bytes were used, and false if what follows them cannot be converted.
    fn convert(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> (usize, bool) {
        let keeps_ascii = ![&self.from, &self.to].iter().any(|encoding| matches!(encoding, Encoding::Wide { .. }));
        let mut used = 0;
        loop {
            if keeps_ascii {
                let plain = bstr::ByteSlice::find_non_ascii_byte(&bytes[used..]).unwrap_or(bytes.len() - used);
                out.extend_from_slice(&bytes[used..used + plain]);
                used += plain;
            }
            let (length, is_valid) = match self.from.decode(&bytes[used..]) {
                Decoded::Incomplete => return (used, true),
                Decoded::Invalid(length) => (length, false),
                Decoded::Mark(length) => (length, true),
                Decoded::Character(character, length) => (length, self.put(character, out)),
            };
            if !is_valid && !self.skip_invalid {
                return (used, false);
            }
            self.has_skipped |= !is_valid;
            used += length;
        }
    }

    fn put(&mut self, character: char, out: &mut Vec<u8>) -> bool {
        self.to.encode(character, out)
            || (self.transliterate && tables::stand_in(character).chars().all(|plain| self.to.encode(plain, out)))
    }
}

impl Encoding {
    fn named(spelled: &str) -> Result<Self, Failure> {
        let name = spelled.split('/').next().unwrap_or_default().replace(['-', '_'], "");
        let wide = |unit| Self::Wide { unit, big_endian: name.ends_with("BE"), marked: !name.ends_with('E') };
        Ok(match name.as_str() {
            "" | "UTF8" => Self::Utf8,
            "UTF16" | "UTF16LE" | "UTF16BE" => wide(2),
            "UTF32" | "UTF32LE" | "UTF32BE" => wide(4),
            "ASCII" | "USASCII" => Self::Page(vec![tables::UNDEFINED; 128]),
            _ => {
                let page = tables::PAGES.iter().find(|(names, ..)| names.split(' ').any(|known| known == name));
                let unknown =
                    || Failure::new(format!("unsupported encoding '{spelled}'; 'iconv -l' lists the supported ones"));
                Self::Page(page.ok_or_else(unknown)?.1.chars().collect())
            }
        })
    }

    fn decode(&mut self, bytes: &[u8]) -> Decoded {
        let Some(&first) = bytes.first() else { return Decoded::Incomplete };
        match self {
            Self::Utf8 => match bstr::decode_utf8(bytes) {
                (Some(character), length) => Decoded::Character(character, length),
                (None, length) if length == bytes.len() && (0xc2..=0xf4).contains(&first) => Decoded::Incomplete,
                (None, length) => Decoded::Invalid(length),
            },
            Self::Page(_) if first.is_ascii() => Decoded::Character(first.into(), 1),
            Self::Page(page) => match page[usize::from(first - 0x80)] {
                tables::UNDEFINED => Decoded::Invalid(1),
                character => Decoded::Character(character, 1),
            },
            Self::Wide { unit, big_endian, marked } => {
                let unit = *unit;
                let read = |index: usize, big_endian: bool| {
                    let (bytes, add) =
                        (bytes.get(index * unit..(index + 1) * unit)?, |sum, byte: &u8| sum << 8 | u32::from(*byte));
                    Some(if big_endian { bytes.iter().fold(0, add) } else { bytes.iter().rfold(0, add) })
                };
                let Some(value) = read(0, *big_endian) else { return Decoded::Incomplete };
                if std::mem::take(marked) && (value == 0xfeff || read(0, true) == Some(0xfeff)) {
                    *big_endian = value != 0xfeff;
                    return Decoded::Mark(unit);
                }
                let (value, length) = match (unit, value, read(1, *big_endian)) {
                    (2, 0xd800..0xdc00, None) => return Decoded::Incomplete,
                    (2, 0xd800..0xdc00, Some(low @ 0xdc00..0xe000)) => {
                        (0x10000 + ((value & 0x3ff) << 10 | low & 0x3ff), 4)
                    }
                    _ => (value, unit),
                };
                char::from_u32(value)
                    .map_or(Decoded::Invalid(length), |character| Decoded::Character(character, length))
            }
        }
    }

    /// False if this encoding lacks the character.
    fn encode(&mut self, character: char, out: &mut Vec<u8>) -> bool {
        match self {
            Self::Utf8 => out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Self::Page(_) if character.is_ascii() => out.push(character as u8),
            Self::Page(page) => match page.iter().position(|known| *known == character) {
                Some(at) => out.push(0x80 + at as u8),
                None => return false,
            },
            Self::Wide { unit, big_endian, marked } => {
                let mut put = |value: u32| {
                    let place = |at| if *big_endian { *unit - 1 - at } else { at };
                    out.extend((0..*unit).map(|at| (value >> (8 * place(at))) as u8));
                };
                if std::mem::take(marked) {
                    put(0xfeff);
                }
                match *unit {
                    2 => character.encode_utf16(&mut [0; 2]).iter().for_each(|half| put(u32::from(*half))),
                    _ => put(character.into()),
                }
            }
        }
        true
    }
}
