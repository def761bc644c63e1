//! The `mainImage` that shows a fit, on Shadertoy and in a page, and the controls that it takes.

use serde::Serialize;

use super::code::{Program, rename};
use super::function::input_axes;
use super::probes::Probes;
use crate::diagnostic::Result;
use crate::fit::function::literal;
use crate::fit::{Fit, Form};
use crate::kernel::{Template, shader};
use crate::nn::glsl::float;
use crate::plan::{Kind, Range, Signature, Size, vector_type};

/// The page's uniform, with a float for each control.
const CONTROLS: &str = "pupil_controls";
/// Where a direction's sliders start: above the horizon, and along no axis.
const OBLIQUE: [f32; 3] = [0.4, 0.6, 0.7];

#[derive(Serialize)]
pub struct Control {
    label: String,
    min: f32,
    max: f32,
    value: f32,
    /// With these it is a menu, and its value is the choice's number.
    choices: Vec<String>,
    /// How it moves while the clock runs.
    motion: Option<Motion>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Motion {
    /// From −1 to 1 in the seconds from `start` to `end`, again and again.
    Sweep {
        start: f64,
        end: f64,
    },
    Swing,
}

pub struct View {
    pub controls: Vec<Control>,
    /// Whether it reads the time, and whether a drag turns it.
    pub is_animated: bool,
    pub orbits: bool,
    /// With `CONTROL_n` for each control's value.
    code: String,
}

impl View {
    pub fn new(fit: &Fit, program: &Program) -> Result<Self> {
        let mut view = Self { controls: Vec::new(), is_animated: true, orbits: false, code: String::new() };
        let (text, template) = match &fit.form {
            Form::Picture(_) => (shader!("export/picture.glsl"), view.picture(fit)),
            Form::Function(signature) => match signature.kind {
                Kind::Distance => (shader!("export/distance.glsl"), view.distance(signature)),
                Kind::Textures { size, .. } => {
                    (shader!("export/material.glsl"), view.material(signature, size, program))
                }
                Kind::Function | Kind::Samples => {
                    (shader!("export/function.glsl"), view.function(fit, signature, program)?)
                }
            },
        };
        // A variable of the view's may have the fit's name, and would hide it. The compiler never sees `FIT`.
        let filled = resolved(&template.fill(text));
        let name = &program.name;
        view.code = rename(&rename(&filled, name, &format!("{name}_local")), FIT, name);
        Ok(view)
    }

    pub fn with_uniforms(&self) -> String {
        let declaration = format!("uniform float {CONTROLS}[{}];\n", self.controls.len().max(1));
        declaration + self.with_controls(|n, _| format!("{CONTROLS}[{n}]")).as_str()
    }

    pub fn with_constants(&self) -> String {
        self.with_controls(|_, control| match control.motion {
            Some(Motion::Sweep { start, end }) => {
                format!("2.0 * fract((iTime - ({})) / {}) - 1.0", float(start), float(end - start))
            }
            Some(Motion::Swing) => "sin(0.5 * iTime)".into(),
            None => float(control.value.into()),
        })
    }

    fn with_controls(&self, value: impl Fn(usize, &Control) -> String) -> String {
        let fill = |code: String, (n, control)| rename(&code, &format!("pupil_control{n}"), &value(n, control));
        self.controls.iter().enumerate().fold(self.code.clone(), fill)
    }

    /// Gives the name that stands for its value.
    fn add(&mut self, control: Control) -> String {
        self.controls.push(control);
        format!("pupil_control{}", self.controls.len() - 1)
    }

    fn slider(&mut self, label: &str, [min, max]: [f32; 2], value: f32) -> String {
        self.add(Control { label: label.into(), min, max, value, choices: Vec::new(), motion: None })
    }

    /// With one choice there is nothing to ask.
    fn menu(&mut self, choices: Vec<String>) -> String {
        let max = choices.len() as f32 - 1.0;
        if choices.len() == 1 {
            return "0.0".into();
        }
        self.add(Control { label: "show".into(), min: 0.0, max, value: 0.0, choices, motion: None })
    }

    fn picture(&mut self, fit: &Fit) -> Template {
        let motion = Some(fit.domain.time.map_or(Motion::Swing, |[start, end]| Motion::Sweep { start, end }));
        let parameter =
            Control { label: "parameter".into(), min: -1.0, max: 1.0, value: 0.0, choices: Vec::new(), motion };
        let mut arguments = vec![self.add(parameter)];
        for input in &fit.domain.inputs {
            arguments.push(self.slider(&input.name, [input.min as f32, input.max as f32], input.default as f32));
        }
        Template::default().with("FIT", FIT).with("ARGUMENTS", arguments.join(", "))
    }

    fn distance(&mut self, signature: &Signature) -> Template {
        self.orbits = true;
        let (low, high) = signature.distance_box().unwrap_or((&[-1.0; 3], &[1.0; 3]));
        let [low, high] = [low, high].map(glam::Vec3::from_slice);
        let radius = low.distance(high) / 2.0;
        // The camera needs no more digits than these.
        let unit = 10_f64.powf(f64::from(radius).log10().floor() - 2.0);
        let rounded = |value: f32| ((f64::from(value) / unit).round() * unit) as f32;
        Template::default()
            .with("FIT", FIT)
            .with("CENTRE", literal(&low.midpoint(high).to_array().map(rounded)))
            .with("RADIUS", float(rounded(radius).into()))
            .with("ZOOM", self.slider("zoom", [1.0, 8.0], 2.6))
    }

    fn material(&mut self, signature: &Signature, size: Size, program: &Program) -> Template {
        let maps = results(signature, &program.name);
        let surface = Surface::of(&maps);
        let is_lit = maps.len() > 1;
        self.orbits = is_lit;
        self.is_animated = is_lit;
        let lit = is_lit.then(|| "lit".to_owned());
        let shown = self.menu(lit.into_iter().chain(maps.iter().map(|map| map.label.clone())).collect());
        let top_level = size[0].max(size[1]).ilog2().max(1) as f32;
        let lod = (signature.inputs() == 3).then(|| format!("max(lod, {})", self.slider("lod", [0.0, top_level], 0.0)));
        let arguments = std::iter::once("uv".to_owned()).chain(lod);
        Template::default()
            .flag("IS_LIT", is_lit)
            .with("SHOWN", &shown)
            .with("SIZE", literal(&size.map(|side| side as f32)))
            .with("CALL", call(signature, &maps, arguments))
            .with("MAP", chosen(&shown, usize::from(is_lit), maps.iter().map(Output::colour)))
            .with("ALBEDO", surface.albedo)
            .with("NORMAL", surface.normal)
            .with("OCCLUSION", surface.occlusion)
            .with("ROUGHNESS", surface.roughness)
            .with("METALLIC", surface.metallic)
            .with("EMISSION", surface.emission)
    }

    /// The picture is over the first direction, or else the first two inputs. The others get sliders.
    fn function(&mut self, fit: &Fit, signature: &Signature, program: &Program) -> Result<Template> {
        self.is_animated = false;
        let outputs = results(signature, &program.name);
        let shown = self.menu(outputs.iter().map(|output| output.label.clone()).collect());
        let axes = input_axes(fit);
        let arguments = signature.arguments();
        let spread = arguments.iter().find(|argument| argument.range.is_unit());
        let mut values = Vec::new();
        for argument in &arguments {
            if spread.is_some_and(|spread| spread.position == argument.position) {
                let up = if *argument.range == Range::Hemisphere { "0.5 + 0.5 * place.y" } else { "place.y" };
                values.push(format!("pupil_direction(place.x, {up})"));
                continue;
            }
            let mut components = Vec::new();
            for (input, letter) in argument.inputs().zip(["x", "y", "z", "w"]) {
                let axis = axes[input];
                let label =
                    if argument.components == 1 { argument.name.into() } else { format!("{}.{letter}", argument.name) };
                let start = if argument.range.is_unit() { OBLIQUE[input - argument.first] } else { axis.offset };
                components.push(match input {
                    0 | 1 if spread.is_none() => {
                        format!("{} + {} * place[{input}]", float(axis.offset.into()), float(axis.scale.into()))
                    }
                    _ => self.slider(&label, [axis.decode(-1.0), axis.decode(1.0)], start),
                });
            }
            values.push(format!("{}({})", vector_type(argument.components), components.join(", ")));
        }
        let ranges = Probes::new(fit, 0)?.ranges;
        let colours = outputs.iter().zip(signature.results()).map(|(output, result)| {
            let knee = fit.scaling.output(result.start).knee;
            displayed(&output.colour(), ranges[result.start], knee)
        });
        Ok(Template::default()
            .flag("HAS_DIRECTION", spread.is_some())
            .flag("IS_GRAPH", signature.inputs() == 1)
            .with("CALL", call(signature, &outputs, values.into_iter()))
            .with("COLOUR", chosen(&shown, 0, colours)))
    }
}

/// Stands for the fit's name until the view's own names are out of its way.
const FIT: &str = "pupil_fit";

/// Leaves out the comments' empty lines, and the lines that `#if 0` and `#if 1` rule out.
fn resolved(code: &str) -> String {
    let mut kept = String::new();
    let mut is_live = true;
    for line in code.lines() {
        match line {
            "#if 0" | "#if 1" => is_live = line == "#if 1",
            "#else" => is_live = !is_live,
            "#endif" => is_live = true,
            _ if is_live && !line.trim().is_empty() => kept += &format!("{line}\n"),
            _ => {}
        }
    }
    kept
}

/// The result or an `out` of the fit, as a variable of the view.
struct Output {
    label: String,
    variable: String,
    components: usize,
}

impl Output {
    /// As a `vec3`. One number is grey.
    fn colour(&self) -> String {
        let padding = if self.components == 2 { ", 0.0" } else { "" };
        format!("vec3({}{padding})", self.variable)
    }
}

fn results(signature: &Signature, name: &str) -> Vec<Output> {
    let returned = Some((name, signature.returns)).filter(|_| signature.returns > 0);
    let outs = signature.parameters.iter().filter(|parameter| parameter.is_output);
    let all = returned.into_iter().chain(outs.map(|out| (out.name.as_str(), out.components)));
    let output = |(n, (label, components)): (usize, (&str, usize))| Output {
        label: label.into(),
        variable: format!("result{n}"),
        components,
    };
    all.enumerate().map(output).collect()
}

/// Statements that call the fit with these values for its arguments, and leave each of `outputs` in its variable.
fn call(signature: &Signature, outputs: &[Output], mut values: impl Iterator<Item = String>) -> String {
    let declared = |output: &Output| format!("{} {}", vector_type(output.components), output.variable);
    let (returned, outs) = outputs.split_at(usize::from(signature.returns > 0));
    let mut outs = outs.iter();
    let mut lines = Vec::new();
    let mut arguments = Vec::new();
    for parameter in &signature.parameters {
        let value = parameter.range.as_ref().and_then(|_| values.next());
        let Some(out) = parameter.is_output.then(|| outs.next()).flatten() else {
            arguments.extend(value);
            continue;
        };
        lines.push(format!("{}{};", declared(out), value.map(|value| format!(" = {value}")).unwrap_or_default()));
        arguments.push(out.variable.clone());
    }
    let result = returned.first().map(|output| format!("{} = ", declared(output))).unwrap_or_default();
    lines.push(format!("{result}{FIT}({});", arguments.join(", ")));
    lines.join("\n    ")
}

/// The one of `values` that the menu `shown` names. The first is its choice number `first`.
fn chosen(shown: &str, first: usize, values: impl Iterator<Item = String>) -> String {
    let mut values: Vec<(usize, String)> = (first..).zip(values).collect();
    let last = values.pop().map(|(_, value)| value).unwrap_or_default();
    values.iter().map(|(n, value)| format!("{shown} == {n}.0 ? {value} : ")).chain([last]).collect()
}

/// A colour as it is where it keeps to about 0…1, and otherwise spread over that range.
fn displayed(colour: &str, [low, high]: [f32; 2], knee: f32) -> String {
    if low > -0.1 && (0.25..1.25).contains(&high) {
        return colour.into();
    }
    let bend = |value: f32| if knee > 0.0 { (value / knee).asinh() } else { value };
    let bent = if knee > 0.0 { format!("asinh({colour} / {})", float(knee.into())) } else { colour.into() };
    let span = (bend(high) - bend(low)).max(1e-30);
    format!("({bent} - ({})) / {}", float(bend(low).into()), float(span.into()))
}

/// Expressions for what the lighting needs, from whichever maps have a telling name.
struct Surface {
    albedo: String,
    normal: String,
    occlusion: String,
    roughness: String,
    metallic: String,
    emission: String,
}

impl Surface {
    fn of(maps: &[Output]) -> Self {
        let find = |stems: &[&str]| {
            let has_stem = |map: &&Output| {
                let label = map.label.to_lowercase();
                // The shortest stems are also parts of other words, as `orm` is of `normal`.
                let is_word = |stem: &str| label.split('_').any(|word| word == stem);
                stems.iter().any(|stem| if stem.len() <= 3 { is_word(stem) } else { label.contains(stem) })
            };
            maps.iter().find(has_stem)
        };
        let colour = |map: Option<&Output>, usual: &str| map.map_or(usual.into(), Output::colour);
        // A map that packs these three has them as glTF does, and a grey one is the same in every channel.
        let channel = |stems: &[&str], letter: &str, usual: &str| {
            let map = find(stems).or_else(|| find(&["orm", "arm"]));
            map.map_or(usual.into(), |map| format!("{}.{letter}", map.colour()))
        };
        let normal = find(&["normal", "nor", "nrm"]);
        let is_colour =
            |map: &&Output| map.components >= 3 && normal.is_none_or(|normal| normal.variable != map.variable);
        let albedo = find(&["albedo", "base", "diff", "color", "colour", "col"]).or(maps.iter().find(is_colour));
        Self {
            albedo: colour(albedo, "vec3(0.7)"),
            normal: colour(normal, "vec3(0.5, 0.5, 1.0)"),
            occlusion: channel(&["occlusion", "ao"], "r", "1.0"),
            roughness: channel(&["rough"], "g", "0.45"),
            metallic: channel(&["metal"], "b", "0.0"),
            emission: colour(find(&["emiss"]), "vec3(0.0)"),
        }
    }
}
