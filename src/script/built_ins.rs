//! Takes the place of Rhai's built-ins that could use any amount of time or memory within one operation.

use std::any::TypeId;

use rhai::{Array, Blob, Dynamic, Engine, EvalAltResult, FnPtr, ImmutableString, Map, NativeCallContext};

use super::budget::{self, check_allocation};

type RhaiResult<T> = Result<T, Box<EvalAltResult>>;

/// The bytes of memory that Rhai's parser may need for each byte of JSON.
const JSON_EXPANSION: usize = 32;
/// The deepest nesting of lists and maps that is written as text.
const MAX_DEPTH: usize = 1000;

pub fn install(engine: &mut Engine) {
    for name in ["sleep", "blob"] {
        let refuse = move || -> RhaiResult<()> { Err(format!("a sketch cannot use `{name}`").into()) };
        engine.register_fn(name, move |_: i64| refuse()).register_fn(name, move |_: f64| refuse());
        engine.register_fn(name, refuse).register_fn(name, move |_: i64, _: i64| refuse());
    }
    install_padding(engine);
    install_splitting(engine);
    install_writing(engine);
    let replace = |text: &mut ImmutableString, from: &str, to: &str| -> RhaiResult<()> {
        check_allocation(text.matches(from).count(), to.len())?;
        *text = text.replace(from, to).into();
        Ok(())
    };
    engine.register_fn("replace", replace);
    engine
        .register_fn("replace", move |text: &mut ImmutableString, c: char, to: &str| replace(text, &c.to_string(), to));
    engine.register_fn("to_json", |map: Map| -> RhaiResult<String> {
        map.values().try_fold(0, |bytes, value| json_bytes(value, bytes, 0))?;
        Ok(rhai::format_map_as_json(&map))
    });
    engine.register_fn("parse_json", |context: NativeCallContext, text: &str| -> RhaiResult<Map> {
        check_allocation(text.len(), JSON_EXPANSION)?;
        context.engine().parse_json(text, true)
    });
}

fn install_padding(engine: &mut Engine) {
    let checked_len = |len: i64, each: usize| check_allocation(len.max(0) as usize, each).map(|()| len.max(0) as usize);
    engine.register_fn("pad", move |array: &mut Array, len: i64, item: Dynamic| -> RhaiResult<()> {
        let (copy, bytes) = budget::measure_memory(|| item.clone());
        array.resize(checked_len(len, size_of::<Dynamic>() + bytes)?.max(array.len()), copy);
        Ok(())
    });
    engine.register_fn("pad", move |blob: &mut Blob, len: i64, byte: i64| -> RhaiResult<()> {
        blob.resize(checked_len(len, 1)?.max(blob.len()), byte as u8);
        Ok(())
    });
    let pad_text = move |text: &mut ImmutableString, len: i64, filler: &str| -> RhaiResult<()> {
        let missing = checked_len(len, 4)?.saturating_sub(text.chars().count());
        *text += filler.chars().cycle().take(missing).collect::<String>();
        Ok(())
    };
    engine.register_fn("pad", pad_text);
    engine.register_fn("pad", move |text: &mut ImmutableString, len: i64, c: char| pad_text(text, len, &c.to_string()));
}

fn install_splitting(engine: &mut Engine) {
    engine.register_fn("to_chars", |text: &str| gather(text.chars()));
    engine.register_fn("to_array", |blob: Blob| gather(blob.into_iter().map(i64::from)));
    engine.register_fn(
        "split",
        |text: &str| {
            if text.is_empty() { gather([text]) } else { gather(text.split_whitespace()) }
        },
    );
    for (name, from_end) in [("split", false), ("split_rev", true)] {
        let split = move |text: &str, separator: &str, most: i64| match most.max(1) as usize {
            _ if text.is_empty() => gather([text]),
            most if from_end => gather(text.rsplitn(most, separator)),
            most => gather(text.splitn(most, separator)),
        };
        engine.register_fn(name, split);
        engine.register_fn(name, move |text: &str, separator: &str| split(text, separator, i64::MAX));
        engine
            .register_fn(name, move |text: &str, separator: char, most: i64| split(text, &separator.to_string(), most));
        engine.register_fn(name, move |text: &str, separator: char| split(text, &separator.to_string(), i64::MAX));
    }
}

/// These never fail, because Rhai would then fall back on its own unbounded code. A text that is cut short
/// is already past the budget, so the script ends at its next operation.
fn install_writing(engine: &mut Engine) {
    for name in ["print", "debug", "to_string", "to_debug"] {
        for kind in [TypeId::of::<Array>(), TypeId::of::<Map>()] {
            engine.register_raw_fn(name, [kind], |context: NativeCallContext, arguments: &mut [&mut Dynamic]| {
                let mut text = String::new();
                write(&context, arguments[0], &mut text, 0);
                Ok(text)
            });
        }
    }
}

/// `None` once the budget has run out.
fn write(context: &NativeCallContext, value: &Dynamic, text: &mut String, depth: usize) -> Option<()> {
    let mut write_all = |[open, close]: [&str; 2], items: &mut dyn Iterator<Item = (String, &Dynamic)>| {
        *text += open;
        for (at, (label, item)) in items.enumerate() {
            check_allocation(text.len(), 1).ok()?;
            text.extend([if at == 0 { "" } else { ", " }, &label]);
            if depth < MAX_DEPTH { write(context, item, text, depth + 1)? } else { text.push('…') }
        }
        *text += close;
        Some(())
    };
    if let Some(items) = value.read_lock::<Array>() {
        write_all(["[", "]"], &mut items.iter().map(|item| (String::new(), item)))
    } else if let Some(map) = value.read_lock::<Map>() {
        write_all(["#{", "}"], &mut map.iter().map(|(key, item)| (format!("{key:?}: "), item)))
    } else {
        let own = context.call_native_fn_raw("to_debug", true, &mut [&mut value.clone()]).ok()?;
        text.push_str(&own.into_immutable_string().ok()?);
        Some(())
    }
}

fn gather(items: impl IntoIterator<Item = impl Into<Dynamic>>) -> RhaiResult<Array> {
    let mut array = Array::new();
    for item in items {
        budget::check_memory()?;
        array.push(item.into());
    }
    Ok(array)
}

/// Adds a value's length as JSON to `bytes`. The length can far exceed the value's memory, because copies of a
/// text share their bytes and a closure can hold itself.
fn json_bytes(value: &Dynamic, bytes: usize, depth: usize) -> Result<usize, String> {
    check_allocation(bytes, 1)?;
    if depth > MAX_DEPTH {
        return Err("lists and maps nest too deeply".into());
    }
    let add = |bytes: usize, item: &Dynamic| json_bytes(item, bytes + 1, depth + 1);
    if let Some(items) = value.read_lock::<Array>() {
        items.iter().try_fold(bytes, add)
    } else if let Some(map) = value.read_lock::<Map>() {
        map.iter().try_fold(bytes, |bytes, (key, item)| add(bytes + key.len(), item))
    } else if let Some(function) = value.read_lock::<FnPtr>() {
        function.iter_curry().try_fold(bytes, add)
    } else if value.is_locked() {
        Err("a value that is being changed cannot be written as JSON".into())
    } else {
        Ok(bytes + value.read_lock::<ImmutableString>().map_or(8, |text| text.len()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn they_give_what_rhais_own_give(text in "[ab é,]{0,8}", mark in "[a,]{0,2}", most in -1..4) {
            let script = format!(
                r#"const T = "{text}"; const M = "{mark}"; const B = T.to_blob(); const J = #{{ a: [T, 1.5, ()], b: #{{ c: M }} }};
                let padded = B; padded.pad({most}, 300);
                `${{[T.split(), T.split(M), T.split(M, {most}), T.split(','), T.split(',', {most}), T.split({most}),
                    T.split_rev(M), T.split_rev(M, {most}), T.split_rev('a'), T.split_rev('a', {most}),
                    T.to_chars(), B.to_array(), padded, J, J.to_debug(), [|x| x].len(), Fn("f"), J.to_json(), parse_json(J.to_json())]}}`"#
            );
            let mut bounded = Engine::new();
            install(&mut bounded);
            budget::start(budget::LOAD);
            prop_assert_eq!(bounded.eval::<String>(&script).unwrap(), Engine::new().eval::<String>(&script).unwrap());
        }
    }
}
