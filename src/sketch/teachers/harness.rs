//! A teacher as GLSL, and the shader that writes its rows.

use crate::diagnostic::Site;
use crate::fit::function::{gathered, literal, scattered};
use crate::kernel::{Template, shader};
use crate::nn::glsl::float;
use crate::plan::{
    Callee, Choices, Extent, Harness, Inputs, Kind, Pass, ROWS_PER_SLICE, Range, Signature, vector_type,
};
use crate::samples::picture::threshold;

/// The rows are drawn as a rectangle of pixels with this width.
pub const ROW_WIDTH: u32 = 256;

/// A teacher, ready for the passes that call it.
pub struct Subject {
    pub signature: Signature,
    pub site: Site,
    pub callee: Option<Callee>,
    pub inputs: Inputs,
    /// GLSL that defines `pupil_call`; or for `samples`, `pupil_count`, `pupil_is_used` and `pupil_element`.
    /// It is empty for a frozen fit, which has no teacher.
    pub code: String,
    /// Statements of `pupil_draw` that come from the script's `sample`.
    pub sample: Option<String>,
    pub is_mesh: bool,
    /// Whether its views show the pixels of `samples` as they lie in their targets.
    pub shows_targets: bool,
    /// Of its views.
    pub extent: Extent,
    pub srgb: bool,
}

impl Subject {
    pub fn new(signature: Signature, site: &Site) -> Self {
        Self {
            signature,
            site: site.clone(),
            callee: None,
            inputs: Inputs::default(),
            code: String::new(),
            sample: None,
            is_mesh: false,
            shows_targets: false,
            // A panel is about half as wide as the window.
            extent: Extent::Window(0.5),
            srgb: false,
        }
    }

    /// A pass with its bindings and values. With no `target` it is a dispatch.
    pub fn pass(&self, name: String, target: Option<usize>, harness: Harness) -> Pass {
        let harness = Harness { callee: self.callee.clone(), ..harness };
        super::harness_pass(name, &self.site, target, self.inputs.clone(), harness)
    }

    /// The names that every harness may use.
    pub fn template(&self) -> Template {
        let signature = &self.signature;
        let mut template = Template::default()
            .with("INPUTS", signature.inputs())
            .with("OUTPUTS", signature.outputs())
            .flag("IS_DISTANCE", signature.kind == Kind::Distance)
            .flag("IS_MESH", self.is_mesh);
        if let Some((low, high)) = signature.distance_box() {
            let half_side = low.iter().zip(high).map(|(low, high)| (high - low) / 2.0).fold(0.0, f32::max);
            template = template
                .with("LOW", literal(low))
                .with("HIGH", literal(high))
                .with("HALF_SIDE", float(half_side.into()));
        }
        template
    }
}

/// Defines `pupil_call`, which calls the function `name` with arrays of inputs and outputs.
pub fn call_of(name: &str, signature: &Signature) -> String {
    let mut before = String::new();
    let mut after = String::new();
    let mut arguments = signature.arguments().into_iter();
    let mut results = signature.results().into_iter();
    let returned = if signature.returns > 0 { results.next() } else { None };
    let mut names = Vec::new();
    for (at, parameter) in signature.parameters.iter().enumerate() {
        let local = format!("pupil_{at}");
        let argument = parameter.range.as_ref().and_then(|_| arguments.next());
        let value = argument.map(|argument| format!(" = {}", gathered("pupil_x", argument.inputs())));
        before += &format!("    {} {local}{};\n", vector_type(parameter.components), value.unwrap_or_default());
        let result = if parameter.is_output { results.next() } else { None };
        after.extend(result.map(|result| scattered(&local, "pupil_y", result)));
        names.push(local);
    }
    let mut call = format!("{name}({});\n", names.join(", "));
    if let Some(result) = returned {
        call = format!("{} pupil_returned = {call}", vector_type(signature.returns));
        after += &scattered("pupil_returned", "pupil_y", result);
    }
    let [inputs, outputs] = [signature.inputs(), signature.outputs()];
    format!("void pupil_call(float pupil_x[{inputs}], out float pupil_y[{outputs}]) {{\n{before}    {call}{after}}}\n")
}

/// Defines `pupil_draw`, which gives a point of the domain.
fn draw(subject: &Subject) -> String {
    let mut body = String::new();
    for argument in subject.signature.arguments() {
        let value = match argument.range {
            Range::Box { low, high } => format!("mix({}, {}, {})", literal(low), literal(high), random(low.len())),
            Range::Hemisphere => "pupil_direction_above(0.0)".into(),
            Range::Direction | Range::Measured => "pupil_direction_above(-1.0)".into(),
        };
        let local = format!("pupil_{}", argument.position);
        body += &format!("    {} {local} = {value};\n", vector_type(argument.components));
    }
    body.extend(subject.sample.iter().map(|sample| format!("    if (!pupil_is_lattice()) {{\n{sample}    }}\n")));
    for argument in subject.signature.arguments() {
        body += &scattered(&format!("pupil_{}", argument.position), "pupil_x", argument.inputs());
    }
    format!("void pupil_draw(out float pupil_x[{}]) {{\n{body}}}\n", subject.signature.inputs())
}

/// A `float` or a vector of numbers from 0 to 1.
pub fn random(components: usize) -> String {
    format!("{}({})", vector_type(components), vec!["pupil_random()"; components].join(", "))
}

/// The shader that writes the rows. `sharers` pixels across and down take each.
pub fn rows(subject: &Subject, choices: &Choices, sharers: u32, network: usize) -> Harness {
    let signature = &subject.signature;
    let mut template = subject
        .template()
        .with("WIDTH", format!("{ROW_WIDTH}u"))
        .with("SHARERS", format!("{sharers}u"))
        .with("PER_SLICE", format!("{}u", ROWS_PER_SLICE))
        .with("SEED", format!("{}u", choices.seed.unwrap_or(42)))
        .with("THRESHOLD", format!("{}u", threshold(choices.holdout.unwrap_or(0.0))))
        .flag("DRAWS", subject.callee.is_some())
        .flag("HAS_SAMPLE", subject.sample.is_some())
        .flag("WRITES_ROWS", true);
    let mut drawing = String::new();
    let own = match signature.kind {
        Kind::Function | Kind::Distance => {
            drawing = draw(subject);
            match signature.distance_box() {
                Some(_) => shader!("teachers/distance_rows.glsl"),
                None => shader!("teachers/function_rows.glsl"),
            }
        }
        Kind::Textures { size: [width, height], .. } => {
            template = template
                .with("SIZE", format!("uvec2({width}u, {height}u)"))
                .with("ROUNDS", format!("{}u", signature.texel_rounds().unwrap_or(1)))
                .with("IN_ORDER", format!("{}u", signature.texels_in_order()))
                .with("TOP_LEVEL", float(width.max(height).ilog2().into()));
            shader!("teachers/texture_rows.glsl")
        }
        Kind::Samples => shader!("teachers/sample_rows.glsl"),
    };
    let start = template.fill(&[shader!("teachers/common.glsl"), shader!("teachers/rows.glsl")].concat());
    let teacher = if subject.is_mesh { template.fill(&subject.code) } else { subject.code.clone() };
    let code = [start, teacher, drawing, template.fill(own)].concat();
    let unread = &["pupil_resolution", "pupil_orbit", "pupil_time", "pupil_parameter"];
    Harness { code, writes_rows: true, unread, callee: None, network }
}
