//! A fit for use outside Pupil.

use half::f16;
use safetensors::tensor::{Dtype, TensorView};

use super::{Fit, Form, function};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::nn::glsl::{self, float};
use crate::plan::{Named, named_enum};

named_enum!(Format { Glsl = "glsl", Shadertoy = "shadertoy", Safetensors = "safetensors" });

/// Constants beyond these sizes take drivers and browsers minutes to compile, or are refused.
const MOST_GLSL_WEIGHTS: usize = 100_000;
const MOST_SHADERTOY_WEIGHTS: usize = 16_384;

/// How an export of code begins, as a comment.
const HEADING: &str = "A network learned with Pupil";
/// The entry of a safetensors file that holds the manifest.
const FOOTER: &str = "// End of the export, whose checksum is ";
const METADATA_KEY: &str = "pupil";

/// Whether `bytes` are those of a file that `export` wrote, in any format, with nothing of the user's in it.
pub fn is_export(bytes: &[u8]) -> bool {
    match safetensors::SafeTensors::read_metadata(bytes) {
        Ok((_, header)) => header.metadata().as_ref().is_some_and(|entries| entries.contains_key(METADATA_KEY)),
        Err(_) => is_untouched(crate::files::decode_text(bytes).trim()),
    }
}

fn is_untouched(text: &str) -> bool {
    // The first release wrote no footer.
    let has_no_additions = match text.rsplit_once(FOOTER) {
        Some((code, stated)) => stated == checksum(code),
        None => !text.contains("void main("),
    };
    text.starts_with(&format!("// {HEADING}")) && has_no_additions
}

/// It leaves out white space, which editors change unasked.
fn checksum(code: &str) -> String {
    format!("{:.8}", crate::files::sha256(code.split_whitespace().collect::<String>().as_bytes()))
}

fn with_footer(code: &str) -> Vec<u8> {
    format!("{code}{FOOTER}{}\n", checksum(code)).into()
}

pub fn export(fit: &Fit, format: Format) -> Result<Vec<u8>> {
    let within = |most: usize| {
        let count = fit.model.parameters();
        let name = format.name();
        if count > most {
            let size = (2 * count).div_ceil(1024);
            bail!(
                "this network has {count} weights ({size} KiB), too many for {name}, which takes {most}; safetensors has no limit"
            );
        }
        Ok(())
    };
    match format {
        Format::Glsl => within(MOST_GLSL_WEIGHTS).map(|()| with_footer(&function(fit))),
        Format::Shadertoy if matches!(fit.form, Form::Function(_)) => {
            bail!("`shadertoy` draws the fit of a target; `glsl` gives this one as a function to paste there")
        }
        Format::Shadertoy => {
            within(MOST_SHADERTOY_WEIGHTS).map(|()| with_footer(&[function(fit), main_image(fit)].concat()))
        }
        Format::Safetensors => safetensors(fit),
    }
}

/// Five digits tell any f16 from its neighbours.
fn literal(weight: f32) -> String {
    format!("{:?}", format!("{weight:.4e}").parse::<f32>().unwrap_or(weight))
}

fn heading(fit: &Fit) -> String {
    let usage = match &fit.form {
        Form::Picture(_) => {
            "learned(xy, parameter): xy runs from (-1, -1) at the top left to (1, 1); the parameter from -1 to 1."
                .into()
        }
        Form::Function(signature) => {
            let arguments = signature.arguments();
            let ranges: Vec<String> = arguments.iter().map(|one| format!("{}: {}", one.name, one.range)).collect();
            format!("`learned` stands for {}, with {}.", signature.declaration(), ranges.join(", "))
        }
    };
    let mut lines = vec![format!("{HEADING}: {}.", fit.model.describe()), usage];
    lines.extend(
        fit.domain.time.map(|[start, end]| format!("The parameter stands for the time from {start} s to {end} s.")),
    );
    let inputs = fit.domain.inputs.iter().enumerate();
    lines
        .extend(inputs.map(|(n, input)| format!("input{n} is `{}`, from {} to {}.", input.name, input.min, input.max)));
    let note = fit.notes.get("fixedState").and_then(serde_json::Value::as_str).unwrap_or_default();
    // A backslash would continue the comment, and WebGL refuses characters outside ASCII even there.
    let plain = |line: &str| {
        line.chars().map(|c| if (' '..='~').contains(&c) && c != '\\' { c } else { '?' }).collect::<String>()
    };
    lines.extend(note.lines().map(|line| format!("Note: {}", plain(line))));
    lines.iter().map(|line| format!("// {line}\n")).collect()
}

/// The layers are written out as constants, which drivers fold into the code.
fn function(fit: &Fit) -> String {
    let Fit { model, weights, .. } = fit;
    let mut code = String::from("#ifdef GL_ES\nprecision highp float;\nprecision highp int;\n#endif\n\n");
    if model.has_grid() {
        let pair = |&[x, y]: &[f32; 2]| {
            format!("{:#x}u", u32::from(f16::from_f32(x).to_bits()) | u32::from(f16::from_f32(y).to_bits()) << 16)
        };
        let entries: Vec<String> = weights[model.dense_len..].as_chunks().0.iter().map(pair).collect();
        let rows: Vec<String> = entries.chunks(8).map(|row| row.join(", ")).collect();
        code += &format!("const uint NET_table[{0}] = uint[{0}](\n    {1});\n", entries.len(), rows.join(",\n    "));
        code += match glsl::grid_unit(model) {
            1 => "float NET_entry(uint at) { return unpackHalf2x16(NET_table[at / 2u])[at % 2u]; }\n\n",
            2 => "vec2 NET_entry(uint at) { return unpackHalf2x16(NET_table[at]); }\n\n",
            _ => {
                "vec4 NET_entry(uint at) {\n    return vec4(unpackHalf2x16(NET_table[2u * at]), unpackHalf2x16(NET_table[2u * at + 1u]));\n}\n\n"
            }
        };
    }
    let (levels, features) = glsl::features(model);
    code += &glsl::grid_functions(model);
    code += &glsl::activation(model, "vec4");
    code += &glsl::output_activation(model);
    let outputs = model.desc.outputs;
    code += &format!("\nvoid NET_infer(float x[{}], out float y[{outputs}]) {{\n{levels}", model.desc.inputs);
    features.iter().enumerate().for_each(|(at, quad)| code += &format!("    vec4 a0_{at} = {quad};\n"));
    let quad = |at: usize| weights[at..at + 4].iter().copied().map(literal).collect::<Vec<_>>().join(", ");
    for (below, layer) in model.layers.iter().enumerate() {
        for o in 0..layer.rows() / 4 {
            let block = |i: usize| {
                [0, 1, 2, 3].map(|row| quad(layer.matrix + (4 * o + row) * layer.stride() + 4 * i)).join(", ")
            };
            let products: String =
                (0..layer.stride() / 4).map(|i| format!("\n        + a{below}_{i} * mat4({})", block(i))).collect();
            let sum = format!("vec4({}){products}", quad(layer.bias() + 4 * o));
            code += &match below + 1 {
                n if n == model.layers.len() => format!("    vec4 a{n}_{o} = {sum};\n"),
                n if layer.skips => format!("    vec4 a{n}_{o} = a{below}_{o} + NET_activate({sum});\n"),
                n => format!("    vec4 a{n}_{o} = NET_activate({sum});\n"),
            };
        }
    }
    let last = model.layers.len();
    code.extend((0..outputs).map(|n| format!("    y[{n}] = NET_output(a{last}_{}[{}]);\n", n / 4, n % 4)));
    code += "}\n\n";
    code += &match &fit.form {
        Form::Picture(_) => function::of_picture("learned", &fit.domain),
        Form::Function(signature) => {
            function::constant_axes(&fit.scaling) + function::of_signature("learned", signature, None).as_str()
        }
    };
    [heading(fit), glsl::named(&code, "learned")].concat()
}

fn main_image(fit: &Fit) -> String {
    let parameter = match fit.domain.time {
        Some([start, end]) => format!("2.0 * fract((iTime - ({})) / {}) - 1.0", float(start), float(end - start)),
        None => "sin(0.5 * iTime)".into(),
    };
    let inputs: String = fit.domain.inputs.iter().map(|input| format!(", {}", float(input.default))).collect();
    format!(
        "\nvoid mainImage(out vec4 fragColor, in vec2 fragCoord) {{\n\
         \x20   vec2 xy = (2.0 * fragCoord / iResolution.xy - 1.0) * vec2(1.0, -1.0);\n\
         \x20   fragColor = vec4(learned(xy, {parameter}{inputs}), 1.0);\n}}\n"
    )
}

fn safetensors(fit: &Fit) -> Result<Vec<u8>> {
    let failed = |error: safetensors::SafeTensorError| Diagnostic::error(format!("cannot write safetensors: {error}"));
    let sections = fit.model.sections();
    let f16_bytes =
        |indices: &[usize]| indices.iter().flat_map(|&at| f16::from_f32(fit.weights[at]).to_le_bytes()).collect();
    let data: Vec<Vec<u8>> = sections.iter().map(|section| f16_bytes(&section.indices)).collect();
    let tensors = sections.iter().zip(&data).map(|(section, bytes)| {
        TensorView::new(Dtype::F16, section.shape.clone(), bytes).map(|view| (section.name.clone(), view))
    });
    let tensors: Vec<_> = tensors.collect::<Result<_, _>>().map_err(failed)?;
    safetensors::serialize(tensors, Some([(METADATA_KEY.to_owned(), fit.encode()?.0)].into())).map_err(failed)
}
