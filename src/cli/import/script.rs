//! A shader's passes as files, and the script that joins them.

use super::draft::Draft;
use super::json::{Input, Pass, Shader};
use super::media::{Declaration, Library};
use crate::files::decode_text;
use crate::script::quoted;
use crate::sketch::SCRIPT_NAME;

/// What a pass can draw into.
struct Slot {
    name: &'static str,
    kind: &'static str,
    /// The slot's id in JSON from the API, and in an export.
    ids: [&'static str; 2],
    /// The end of the preview image's path, which also identifies the slot in an input.
    icon: &'static str,
    options: &'static str,
}

const fn buffer(name: &'static str, ids: [&'static str; 2], icon: &'static str) -> Slot {
    Slot { name, kind: "buffer", ids, icon, options: ", #{ format: \"rgba32f\" }" }
}

/// In the order in which Shadertoy draws them.
const SLOTS: [Slot; 7] = [
    buffer("buffer_a", ["257", "4dXGR8"], "/buffer00.png"),
    buffer("buffer_b", ["258", "XsXGR8"], "/buffer01.png"),
    buffer("buffer_c", ["259", "4sXGR8"], "/buffer02.png"),
    buffer("buffer_d", ["260", "XdfGR8"], "/buffer03.png"),
    Slot {
        name: "cube_a",
        kind: "cubemap",
        ids: ["41", "4dX3Rr"],
        icon: "/cubemap00.png",
        options: ", #{ size: [1024, 6144], shape: \"cube\" }",
    },
    Slot { name: "image", kind: "image", ids: ["37", "4dfGRr"], icon: "", options: "" },
    Slot { name: "sound", kind: "sound", ids: ["38", "XsfGRr"], icon: "", options: "" },
];
const IMAGE: usize = 5;
/// It has no target of its own.
const SOUND: usize = 6;

type Placed<'a> = [Option<&'a Pass>; SLOTS.len()];

pub fn draft(shader: &Shader, library: &Library) -> Result<Draft, String> {
    let mut draft = Draft::default();
    let common: Vec<&Pass> = shader.passes.iter().filter(|pass| pass.kind == "common").collect();
    let (placed, left_out) = place(shader);
    if placed[IMAGE].is_none() {
        return Err("it has no image pass".into());
    }
    let include = if common.is_empty() { "" } else { "#include \"common.glsl\"\n" };
    if !common.is_empty() {
        draft.add("common.glsl", common.iter().map(|pass| code(pass)).collect::<String>());
    }
    let mut heading = heading(shader);
    for (pass, number) in left_out.into_iter().zip(1..) {
        let file = format!("unused_{number}.glsl");
        let name = one_line(if pass.name.is_empty() { &pass.kind } else { &pass.name });
        let why = format!("the pass `{name}` (of type `{}`) is not supported and does not run", one_line(&pass.kind));
        heading += &format!("// {file}: {why}.\n");
        draft.add(&file, [include, &code(pass)].concat());
        draft.warn(&file, why);
    }
    let mut used = placed.map(|pass| pass.is_some());
    let mut media = Vec::new();
    let mut draws = String::new();
    for (at, pass) in placed.iter().enumerate() {
        let Some(pass) = *pass else { continue };
        let name = SLOTS[at].name;
        let file = format!("{name}.glsl");
        draft.add(&file, [include, &code(pass)].concat());
        let mut bind = std::collections::BTreeMap::new();
        for input in &pass.inputs {
            let resource = match source_slot(input, &placed) {
                _ if !["0", "1", "2", "3"].contains(&&*input.channel) => None,
                Some(source) => {
                    used[source] = true;
                    let has_run = source < at || placed[source].is_none();
                    Some((format!("{}{}", SLOTS[source].name, if has_run { "" } else { ".previous" }), "clamp"))
                }
                None => library
                    .declare(input, &mut draft)?
                    .map(|Declaration { stem, call, wrap }| (name_for(&mut media, stem, call), wrap)),
            };
            match resource {
                Some((resource, wrap)) => {
                    bind.insert(&input.channel, sampled(resource, input, wrap));
                }
                None => {
                    let kind = one_line(input.kind());
                    let channel = one_line(&input.channel);
                    draft.warn(&file, format!("the input of type `{kind}` on channel {channel} is not supported"));
                }
            }
        }
        draws += &match at {
            SOUND => format!("\nsound(#{{\n    fragment: \"{file}\",\n"),
            _ => format!(
                "\ndraw({name}, #{{\n    fragment: \"{file}\",\n    dialect: \"shadertoy\",\n    opaque: {},\n",
                at == IMAGE
            ),
        };
        let discards = pass.code.contains("discard") || common.iter().any(|common| common.code.contains("discard"));
        // A pixel that is discarded keeps what it held.
        if discards && at < IMAGE {
            draws += "    clear: false,\n";
        }
        if !bind.is_empty() {
            let lines: String =
                bind.iter().map(|(channel, to)| format!("        iChannel{channel}: {to},\n")).collect();
            draws += &format!("    bind: #{{\n{lines}    }},\n");
        }
        draws += "});\n";
    }
    let slots = SLOTS[..SOUND].iter().zip(used).filter(|(_, used)| *used);
    let targets = slots.map(|(Slot { name, options, .. }, _)| format!("let {name} = target(\"{name}\"{options});\n"));
    let media = media.iter().map(|(name, call)| format!("let {name} = {call};\n"));
    draft.add(SCRIPT_NAME, format!("{heading}\n{}{draws}\nshow(image);\n", media.chain(targets).collect::<String>()));
    Ok(draft)
}

fn code(pass: &Pass) -> String {
    format!("{}\n", decode_text(pass.code.as_bytes()).trim_end())
}

/// Gives each pass its slot, and lists those that have none.
fn place(shader: &Shader) -> (Placed<'_>, Vec<&Pass>) {
    let mut placed: Placed = Default::default();
    let mut left_out = Vec::new();
    let own_slot = |pass: &Pass| {
        let by_id = SLOTS.iter().position(|slot| pass.outputs.iter().any(|output| slot.ids.contains(&&*output.id)));
        let letter = pass.name.to_lowercase().rsplit_once(' ').map(|(_, letter)| format!("buffer_{letter}"));
        by_id.or_else(|| SLOTS.iter().position(|slot| Some(slot.name) == letter.as_deref()))
    };
    let mut passes: Vec<&Pass> = shader.passes.iter().filter(|pass| pass.kind != "common").collect();
    passes.sort_by_key(|pass| own_slot(pass).is_none());
    for pass in passes {
        // The oldest shaders have one pass, with no type.
        let kind = if pass.kind.is_empty() { "image" } else { &pass.kind };
        let mut candidates = own_slot(pass).into_iter().chain(0..SLOTS.len());
        match candidates.find(|&at| SLOTS[at].kind == kind && placed[at].is_none()) {
            Some(at) => placed[at] = Some(pass),
            None => left_out.push(pass),
        }
    }
    (placed, left_out)
}

/// The slot that an input reads, if it reads one.
fn source_slot(input: &Input, placed: &Placed) -> Option<usize> {
    let slots = || (0..IMAGE).filter(|&at| SLOTS[at].kind == input.kind());
    let writes = |pass: &Pass| pass.outputs.iter().any(|output| output.id == input.id && !output.id.is_empty());
    let by_output = slots().find(|&at| placed[at].is_some_and(writes));
    by_output
        .or_else(|| slots().find(|&at| SLOTS[at].ids.contains(&&*input.id) || input.path().ends_with(SLOTS[at].icon)))
}

/// The variable that holds `call`, which is declared if it is new.
fn name_for(declared: &mut Vec<(String, String)>, stem: &str, call: String) -> String {
    if let Some((name, _)) = declared.iter().find(|(_, known)| *known == call) {
        return name.clone();
    }
    let name = match declared.iter().filter(|(name, _)| name.starts_with(stem)).count() {
        0 => stem.into(),
        earlier => format!("{stem}_{}", earlier + 1),
    };
    declared.push((name.clone(), call));
    name
}

/// Names only the settings that differ from the resource's own.
fn sampled(resource: String, input: &Input, own_wrap: &str) -> String {
    let filter = input.sampler.filter.as_str();
    let wrap = input.sampler.wrap.as_str();
    let is_keyboard = input.kind() == "keyboard";
    let options: Vec<String> = [
        (filter == "nearest" && !is_keyboard).then(|| "filter: \"nearest\"".into()),
        (filter == "linear" && is_keyboard).then(|| "filter: \"linear\"".into()),
        (filter == "mipmap" && !is_keyboard).then(|| "mipmaps: true".into()),
        (["clamp", "repeat"].contains(&wrap) && wrap != own_wrap).then(|| format!("wrap: {}", quoted(wrap))),
    ]
    .into_iter()
    .flatten()
    .collect();
    if options.is_empty() { resource } else { format!("sampled({resource}, #{{ {} }})", options.join(", ")) }
}

/// Joins the text into one line, so that it cannot break out of a `//` comment.
fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_control() || c.is_whitespace())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

fn heading(shader: &Shader) -> String {
    let info = &shader.info;
    let or = |text: &str, otherwise: &str| one_line(if text.trim().is_empty() { otherwise } else { text });
    let mut lines = vec![format!("{}, by {}", or(&info.name, "Untitled"), or(&info.username, "an unnamed author"))];
    if !info.id.is_empty() {
        lines.push(format!("https://www.shadertoy.com/view/{}", one_line(&info.id)));
    }
    lines.push(match stated_licence(shader) {
        _ if !info.license.is_empty() => format!("Licence: {}", one_line(&info.license)),
        Some(line) => format!("Licence: see the code, which says \"{line}\""),
        None => "Licence: CC BY-NC-SA 3.0, Shadertoy's default, unless the code states another".into(),
    });
    if !info.description.trim().is_empty() {
        lines.push(String::new());
        lines.extend(info.description.trim().lines().map(one_line));
    }
    lines.iter().map(|line| format!("{}\n", format!("// {line}").trim_end())).collect()
}

/// The first line of the code that speaks of a licence.
fn stated_licence(shader: &Shader) -> Option<String> {
    let keywords =
        ["license", "licence", "creative commons", "cc0", "cc by", "cc-by", "public domain", "rights reserved"];
    let mut lines = shader.passes.iter().flat_map(|pass| pass.code.lines());
    let line = lines.find(|line| {
        let line = line.to_lowercase();
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        keywords.iter().any(|keyword| line.match_indices(keyword).any(|(at, _)| !line[..at].ends_with(is_word)))
    })?;
    Some(one_line(line.trim_matches(|c: char| c.is_whitespace() || "/*".contains(c))).chars().take(160).collect())
}
