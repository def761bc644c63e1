//! Chooses a learner's network and training, from its teacher, its `budget` and whatever the script states.

use super::weights_file::Layout;
use super::{Fit, Form};
use crate::nn::{Chord, Encoding, GridDesc, Model, ModelDesc, OutputActivation, soap};
use crate::plan::{
    self, Activation, Architecture, Choices, Grid, Kind, Loss, Optimizer, ROWS_PER_SLICE, Range, Recipe, Schedule,
    Signature, Size, Training,
};
use crate::samples::PoolShape;

const KIB: u64 = 1024;
/// From this budget on, a grid does more with the bytes than wider layers, and runs faster.
const GRID_BUDGET: u64 = 32 * KIB;
/// The most layers that a budget chooses, and the widest. More cost a shader too much.
const DEEPEST: usize = 5;
const WIDEST: u32 = 64;
/// The most bytes of a pool, which every device can bind.
const POOL_BYTES: usize = 96 << 20;
const POOL_SLICES: u32 = 16;

/// The option at fault, and why.
pub type Refusal = (&'static str, String);

pub struct Design {
    pub form: Form,
    pub model: Model,
    pub training: Training,
    /// The updates of a job that states none.
    pub steps: u32,
    /// Set where stated options do not fit the budget.
    pub warning: Option<String>,
}

impl Design {
    /// For a target, with `inputs` inputs beyond x, y and the parameter. `start` is the fit that `from` names.
    pub fn of_picture(choices: &Choices, inputs: usize, start: Option<&Fit>) -> Result<Self, Refusal> {
        if choices.bits.is_some_and(|bits| bits != 16) {
            return Err(("bits", "the fit of a target is kept in 16 bits; learn an `image` to have fewer".into()));
        }
        let mut choices = choices.clone();
        if let Some(Fit { form: Form::Picture(architecture), .. }) = start {
            choices.default_to(architecture);
        }
        let architecture = match choices.budget {
            Some(budget) => picture_within(&choices, inputs, budget),
            None => choices.architecture(inputs),
        };
        let model = Model::of_picture(&architecture);
        let training = choices.training(&architecture);
        Self { form: Form::Picture(architecture), model, training, steps: 4001, warning: None }.checked(&choices)
    }

    pub fn of_function(choices: &Choices, signature: &Signature, start: Option<&Fit>) -> Result<Self, Refusal> {
        if choices.recipe != Recipe::Standard {
            return Err(("recipe", "recipes are for a target; for this teacher, give a `budget`".into()));
        }
        if signature.kind == Kind::Distance && choices.loss.is_some_and(Loss::is_relative) {
            return Err((
                "loss",
                "a distance field's error is already relative far from its surface; take `l1` or `l2`".into(),
            ));
        }
        let desc = match start.filter(|fit| is_allowed(choices, fit)) {
            Some(fit) => fit.model.desc.clone(),
            None => Chooser { choices, signature }.network()?,
        };
        desc.check().map_err(|why| (if choices.encoding.is_some() { "encoding" } else { "budget" }, why))?;
        let model = Model::new(desc);
        if choices.bits.is_some_and(|bits| bits != 16) && !model.has_grid() {
            let why = "it is for a grid, and this network has none; give a larger `budget`, or `encoding: \"grid\"`";
            return Err(("bits", why.into()));
        }
        let (training, steps) = training(choices, signature, &model);
        Self { form: Form::Function(signature.clone()), model, training, steps, warning: None }.checked(choices)
    }

    fn checked(mut self, choices: &Choices) -> Result<Self, Refusal> {
        if self.training.optimizer == Optimizer::Soap && soap::widest(&self.model) > soap::MOST_COLUMNS {
            return Err(("optimizer", format!("`soap` takes layers of up to {} inputs", soap::MOST_COLUMNS - 1)));
        }
        let bytes = self.form.layout(&self.model).len as u64;
        let Some(budget) = choices.budget.filter(|&budget| bytes > budget) else { return Ok(self) };
        let network = self.model.describe();
        if choices.hidden.is_none() && choices.encoding.is_none() && choices.bits.is_none() {
            let why = format!("{budget} bytes is too small for any network; the smallest, {network}, takes {bytes}");
            return Err(("budget", why));
        }
        self.warning = Some(format!("the stated network, {network}, takes {bytes} bytes, and `budget` is {budget}"));
        Ok(self)
    }
}

/// Whether a saved fit has all that the script states of its network.
fn is_allowed(choices: &Choices, fit: &Fit) -> bool {
    let desc = &fit.model.desc;
    choices.encoding.is_none()
        && choices.hidden.as_ref().is_none_or(|hidden| *hidden == desc.hidden)
        && choices.activation.is_none_or(|activation| activation == desc.activation)
        && choices.bits.is_none_or(|bits| bits == desc.bits)
        && choices.budget.is_none_or(|budget| fit.weights_bytes() as u64 <= budget)
}

/// The largest number from `least` to `most` that `fits`, which holds up to some number and no further; or `least`.
fn largest(least: u32, most: u32, fits: impl Fn(u32) -> bool) -> u32 {
    let mut range = least..most + 1;
    while range.len() > 1 {
        let middle = range.start.midpoint(range.end);
        range = if fits(middle) { middle..range.end } else { range.start..middle };
    }
    range.start
}

/// The deepest layers up to `deepest` that fit, and of those the widest. Shaders compute four units at a time.
fn layers_within(deepest: usize, fits: impl Fn(&[u32]) -> bool) -> Vec<u32> {
    let least = *Architecture::WIDTHS.start();
    let depth = largest(1, deepest as u32, |depth| fits(&vec![least; depth as usize])) as usize;
    let mut hidden = vec![4 * largest(least / 4, WIDEST / 4, |quads| fits(&vec![4 * quads; depth])); depth];
    for layer in (0..depth).rev() {
        let mut wider = hidden.clone();
        wider[layer] += 4;
        if wider[layer] <= WIDEST && fits(&wider) {
            hidden = wider;
        }
    }
    hidden
}

fn picture_within(choices: &Choices, inputs: usize, budget: u64) -> Architecture {
    let fits = |architecture: &Architecture| Layout::padded(&Model::of_picture(architecture)).len as u64 <= budget;
    if choices.encoding.is_none() && (budget >= GRID_BUDGET || choices.recipe == Recipe::Fine) {
        let with_table = |table: u32| {
            let mut architecture = Choices { recipe: Recipe::Fine, ..choices.clone() }.architecture(inputs);
            for encoding in &mut architecture.encoding {
                if let plan::Encoding::Grid(grid) = encoding {
                    grid.table = table;
                }
            }
            architecture
        };
        return with_table(largest(16, 1 << 18, |table| fits(&with_table(table))));
    }
    let stated = choices.architecture(inputs);
    let chosen = || layers_within(3, |hidden| fits(&Architecture { hidden: hidden.into(), ..stated.clone() }));
    Architecture { hidden: choices.hidden.clone().unwrap_or_else(chosen), ..stated }
}

struct Chooser<'a> {
    choices: &'a Choices,
    signature: &'a Signature,
}

impl Chooser<'_> {
    fn budget(&self) -> u64 {
        let usual = match self.signature.kind {
            Kind::Function => 4 * KIB,
            Kind::Distance => 8 * KIB,
            Kind::Samples => 8 * KIB,
            // Two and a half bits a texel for a colour image, and a little more for each further channel.
            Kind::Textures { size: [width, height], .. } => {
                8 * KIB + u64::from(width) * u64::from(height) * (self.signature.outputs() as u64 + 2) / 16
            }
        };
        self.choices.budget.unwrap_or(usual).min(ModelDesc::MOST_WEIGHTS as u64 * 2)
    }

    fn fits(&self, desc: &ModelDesc) -> bool {
        let model = Model::new(desc.clone());
        Layout::tight(&model).len as u64 <= self.budget() && model.parameters() <= ModelDesc::MOST_WEIGHTS
    }

    /// A network with a grid needs only shallow layers to read it. Without one, sines with skip connections do best.
    fn with(&self, encodings: Vec<Encoding>, hidden: &[u32], bits: u32) -> ModelDesc {
        let has_grid = encodings.iter().any(|encoding| matches!(encoding, Encoding::Grid(_)));
        let usual = if has_grid { Activation::Silu } else { Activation::Sine };
        let activation = self.choices.activation.unwrap_or(usual);
        ModelDesc {
            inputs: self.signature.inputs(),
            outputs: self.signature.outputs(),
            encodings: [self.plain_features(), encodings].concat(),
            hidden: self.choices.hidden.clone().unwrap_or_else(|| hidden.into()),
            activation,
            skip: activation == Activation::Sine,
            output_activation: OutputActivation::Linear,
            bits: if has_grid { self.choices.bits.unwrap_or(bits) } else { 16 },
        }
    }

    /// The inputs themselves, and for each two directions, how far apart they are.
    fn plain_features(&self) -> Vec<Encoding> {
        let mut encodings = vec![Encoding::Identity(0..self.signature.inputs())];
        let arguments = self.signature.arguments();
        let directions: Vec<_> = arguments.iter().filter(|argument| argument.range.is_unit()).collect();
        for (at, one) in directions.iter().enumerate() {
            for other in &directions[at + 1..] {
                let chord = Chord { from: one.first, to: other.first, mirrored: false };
                encodings.push(Encoding::Chord(chord));
                // Two directions above one surface meet in a highlight where one is the other's reflection.
                if [one.range, other.range] == [&Range::Hemisphere; 2] {
                    encodings.push(Encoding::Chord(Chord { mirrored: true, ..chord }));
                }
            }
        }
        encodings
    }

    /// The inputs that a grid covers: those of the first `vec2` or `vec3`, or all where there are two or three.
    fn grid_inputs(&self) -> Option<std::ops::Range<usize>> {
        let mut candidates = self.signature.arguments().into_iter().map(|argument| argument.inputs());
        let has_axes = |inputs: &std::ops::Range<usize>| (2..=3).contains(&inputs.len());
        candidates.find(has_axes).or(Some(0..self.signature.inputs()).filter(has_axes))
    }

    fn network(&self) -> Result<ModelDesc, Refusal> {
        let stated = self.choices.encoding.iter().flatten().map(|encoding| self.stated_encoding(encoding));
        let stated: Vec<Encoding> = stated.collect::<Result<_, _>>()?;
        let wants_grid = self.budget() >= GRID_BUDGET || self.choices.bits.is_some_and(|bits| bits < 16);
        Ok(match (self.signature.kind, self.grid_inputs()) {
            _ if !stated.is_empty() => self.without_own_grid(stated),
            (Kind::Textures { size, .. }, _) if wants_grid || self.budget() >= 4 * KIB => self.with_latents(size),
            (_, Some(inputs)) if wants_grid => self.with_hash_grid(inputs),
            _ => self.without_own_grid(stated),
        })
    }

    fn stated_encoding(&self, encoding: &plan::Encoding) -> Result<Encoding, Refusal> {
        match *encoding {
            plan::Encoding::Classic => {
                Err(("encoding", "`classic` is for a target; take `frequency` or `grid`".into()))
            }
            plan::Encoding::Frequency { octaves } => {
                Ok(Encoding::Frequency { inputs: 0..self.signature.inputs(), octaves })
            }
            plan::Encoding::Grid(Grid { levels, coarsest, finest, table, depth }) => {
                let inputs = self.grid_inputs().ok_or(("encoding", "a grid needs a vec2 or vec3 argument".into()))?;
                let depth = Some(depth).filter(|&depth| depth > 0);
                Ok(Encoding::Grid(GridDesc {
                    inputs,
                    levels,
                    coarsest,
                    finest,
                    height: None,
                    depth,
                    table,
                    features: 2,
                }))
            }
        }
    }

    fn without_own_grid(&self, encodings: Vec<Encoding>) -> ModelDesc {
        let desc = |hidden: &[u32]| self.with(encodings.clone(), hidden, 16);
        let has_grid = desc(&[16]).encodings.iter().any(|encoding| matches!(encoding, Encoding::Grid(_)));
        if has_grid && self.choices.budget.is_none() {
            return desc(&[32, 32]);
        }
        desc(&layers_within(DEEPEST, |hidden| self.fits(&desc(hidden))))
    }

    fn with_hash_grid(&self, inputs: std::ops::Range<usize>) -> ModelDesc {
        let hidden = if self.budget() >= GRID_BUDGET { vec![32; 2] } else { vec![16; 2] };
        let desc = |table: u32| {
            // What there is to learn mostly lies on surfaces, so entries go with the square of the cells.
            let finest = (table / 2).isqrt().max(4);
            let coarsest = (finest / 8).clamp(2, 8);
            let inputs = inputs.clone();
            let grid = GridDesc { inputs, levels: 8, coarsest, finest, height: None, depth: None, table, features: 2 };
            self.with(vec![Encoding::Grid(grid)], &hidden, 8)
        };
        desc(largest(16, 1 << 20, |table| self.fits(&desc(table))))
    }

    /// Grids that are ordinary RGBA textures, each with half the cells of the last.
    fn with_latents(&self, size: Size) -> ModelDesc {
        let hidden: &[u32] = match self.budget() / KIB {
            ..16 => &[16, 16],
            16..32 => &[32, 32],
            32..128 => &[48, 32],
            _ => &[48, 48, 48],
        };
        let longest = size[0].max(size[1]);
        let has_mips = self.signature.inputs() == 3;
        let desc = |finest: u32, bits: u32| {
            let cells = |across: u32| size.map(|side| (side * across).div_ceil(longest));
            let pyramid = (0..if has_mips { 7 } else { 5 }).map(|level| finest >> level).filter(|&across| across > 1);
            let grid = |[width, height]: Size| GridDesc {
                inputs: 0..2,
                levels: 1,
                coarsest: width,
                finest: width,
                height: Some(height),
                depth: None,
                table: ((width + 1) * (height + 1)).min(1 << 24),
                features: 4,
            };
            let encodings = pyramid.map(cells).map(grid).map(Encoding::Grid).collect();
            self.with(encodings, hidden, bits)
        };
        let most = longest.max(2);
        let bits = if self.fits(&desc(most, 8)) { 8 } else { 4 };
        desc(largest(2, most, |finest| self.fits(&desc(finest, bits))), bits)
    }
}

/// Also gives the default number of updates.
fn training(choices: &Choices, signature: &Signature, model: &Model) -> (Training, u32) {
    let can_soap = soap::widest(model) <= soap::MOST_COLUMNS;
    let optimizer = choices.optimizer.unwrap_or(if can_soap { Optimizer::Soap } else { Optimizer::Adam });
    let (batch, steps) = match signature.kind {
        Kind::Function => (4096, 20_000),
        Kind::Distance => (4096, 40_000),
        Kind::Textures { size: [width, height], .. } => ((width * height / 16).clamp(4096, 65_536), 15_000),
        Kind::Samples => (4096, 4000),
    };
    let loss = match (choices.loss, signature.kind) {
        // Samples are often noisy, and a loss that is relative to a noisy value learns too low a mean.
        (Some(Loss::RelativeL2), Kind::Samples) => Loss::UnbiasedRelativeL2,
        // The outputs' scaling makes their errors relative.
        (Some(Loss::RelativeL2), _) => Loss::L2,
        (Some(loss), _) => loss,
        (None, Kind::Distance) => Loss::L1,
        (None, _) => Loss::L2,
    };
    // As for a picture, a larger network needs a lower rate.
    let units: u32 = model.desc.hidden.iter().sum();
    let rate = choices.rate.unwrap_or(0.02 * (128.0 / units as f32).min(1.0));
    // Entries of 4 bits must move far to show at all.
    let grid_rate = if model.desc.bits == 4 { 4.0 } else { 1.0 };
    let mut training = Training {
        recipe: Recipe::Standard,
        batch: choices.batch.unwrap_or(batch),
        rate,
        seed: choices.seed.unwrap_or(42),
        slices: 1,
        loss,
        holdout: choices.holdout.unwrap_or(0.0),
        per_slice: ROWS_PER_SLICE,
        optimizer,
        schedule: Schedule { half_rate_age: 8000.0, cooling: 0.8, patience: 0.5, betas: [0.95, 0.97], grid_rate },
    };
    let room = (POOL_BYTES / 4 / PoolShape::new(signature.inputs(), signature.outputs(), &training).len()) as u32;
    // A pool of whole rounds through the texels always holds each of them.
    let wanted = signature.texel_rounds().map_or(POOL_SLICES, |rounds| rounds * 4_u32.div_ceil(rounds));
    training.slices = choices.slices.unwrap_or(wanted).min(room);
    (training, steps)
}
