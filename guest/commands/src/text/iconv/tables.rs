//! Code pages, and ASCII stand-ins for `//TRANSLIT`.

/// Marks a byte that a code page leaves undefined.
pub const UNDEFINED: char = '?';

/// Each page's names, and the characters of its bytes from 128 on.
pub const PAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));

/// From a code point on, the letter that each character is without its accents.
const BASE_LETTERS: [(u32, &str); 2] = [
    (
        0xc0,
        "AAAAAA?CEEEEIIIIDNOOOOOxOUUUUY??aaaaaa?ceeeeiiiidnooooo?ouuuuy?yAaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGg\
         GgGgHhHhIiIiIiIiIi??JjKkqLlLlLlLlLlNnNnNn?NnOoOoOo??RrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZzs\
         ??????????????????f?????????????Oo?????????????Uu????????????????????????????AaIiOoUuUuUuUuUu?Aa\
         Aa????GgKkOoOo??j???Gg??NnAa????AaAaEeEeIiIiOoOoRrRrUuUuSsTt",
    ),
    (
        0x1e00,
        "AaBbBbBbCcDdDdDdDdDdEeEeEeEeEeFfGgHhHhHhHhHhIiIiKkKkKkLlLlLlLlMmMmMmNnNnNnNnOoOoOoOoPpPpRrRrRrRr\
         SsSsSsSsSsTtTtTtTtUuUuUuUuUuVvVvWwWwWwWwWwXxXxYyZzZzZzhtwy??????AaAaAaAaAaAaAaAaAaAaAaAaEeEeEeEe\
         EeEeEeEeIiIiOoOoOoOoOoOoOoOoOoOoOoOoUuUuUuUuUuUuUuYyYyYyYy",
    ),
];

pub fn stand_in(character: char) -> &'static str {
    match character {
        'Æ' => "AE",
        'æ' => "ae",
        'Œ' => "OE",
        'œ' => "oe",
        'Þ' => "TH",
        'þ' => "th",
        'ß' => "ss",
        'ẞ' => "SS",
        'Ĳ' => "IJ",
        'ĳ' => "ij",
        'ﬀ' => "ff",
        'ﬁ' => "fi",
        'ﬂ' => "fl",
        'ﬃ' => "ffi",
        'ﬄ' => "ffl",
        '‘' | '’' | '‛' | 'ʼ' | '′' | '´' => "'",
        '“' | '”' | '‟' => "\"",
        '‚' | '¸' => ",",
        '„' => ",,",
        '«' => "<<",
        '»' => ">>",
        '‹' => "<",
        '›' => ">",
        '‐' | '‑' | '‒' | '–' | '−' | '\u{ad}' => "-",
        '—' | '―' => "--",
        '…' => "...",
        '•' => "o",
        '·' => ".",
        '¡' => "!",
        '÷' => "/",
        '±' => "+/-",
        'µ' => "u",
        '©' => "(C)",
        '®' => "(R)",
        '™' => "(TM)",
        '€' => "EUR",
        '£' => "GBP",
        '¥' => "JPY",
        '₹' => "INR",
        '¢' => "c",
        'ª' => "a",
        'º' => "o",
        '¹' => "1",
        '²' => "2",
        '³' => "3",
        '¼' => " 1/4 ",
        '½' => " 1/2 ",
        '¾' => " 3/4 ",
        '←' => "<-",
        '→' => "->",
        '≤' => "<=",
        '≥' => ">=",
        '≠' => "!=",
        '\u{a0}' | '\u{2002}'..='\u{200a}' | '\u{202f}' => " ",
        '\u{300}'..='\u{36f}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => "",
        _ => {
            let letter = |(first, letters): (u32, &'static str)| {
                let at = u32::from(character).checked_sub(first)? as usize;
                letters.get(at..=at)
            };
            BASE_LETTERS.into_iter().find_map(letter).unwrap_or("?")
        }
    }
}
