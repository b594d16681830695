//! Makes an item of `name=(...)` give several values where it should.
//!
//! bashkit joins those of `"${!a[@]}"`, `"${a[@]/x/y}"` or `${text:1}` into one, unless the word also has a plain array in
//! it. So the word gets an empty one.

const NO_ITEMS: &str = "${__none[@]}";

pub fn respell_item(item: &str) -> Option<String> {
    let quoted = item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let text = quoted.unwrap_or(item);
    if let Some(array) = guarded_array(text) {
        return Some(array.to_owned());
    } else if item.starts_with('[') || !text.contains("${") || text.contains('`') || text.contains("$(") {
        return None;
    }
    let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    match quoted {
        Some(_) => (has(&["[@]", "${@"]) && !has(&["[@]:-", "[@]-", "@:-"])).then(|| format!("\"{text}{NO_ITEMS}\"")),
        None => (!text.contains(['"', '\'', '\\', ' '])).then(|| format!("{text}{NO_ITEMS}")),
    }
}

/// The `"${a[@]}"` of `${a[@]+"${a[@]}"}`, an idiom for old shells that means the same.
fn guarded_array(text: &str) -> Option<&str> {
    let (name, rest) = text.strip_prefix("${")?.split_once("[@]+")?;
    rest.strip_suffix('}').filter(|array| *array == format!("\"${{{name}[@]}}\""))
}
