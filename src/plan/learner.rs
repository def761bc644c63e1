//! Learners: the network's description, the recipes, and what a script may choose.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{FrameInputs, Parameter, Range, Resource, Rows, Signature, Supplied, Value, named_enum};

named_enum!(Recipe { Classic = "classic", Standard = "standard", Fine = "fine" });
named_enum!(Activation { Relu = "relu", LeakyRelu = "leaky_relu", Silu = "silu", Sine = "sine" });
named_enum!(Loss { L2 = "l2", L1 = "l1", RelativeL2 = "relative_l2", UnbiasedRelativeL2 = "unbiased_relative_l2" });
named_enum!(Optimizer { Adam = "adam", Soap = "soap" });
named_enum!(EncodingKind { Classic = "classic", Frequency = "frequency", Grid = "grid" });
named_enum!(Backend { Auto = "auto", Portable = "portable", Coopmat = "coopmat", Coopvec = "coopvec", Cpu = "cpu" });

impl Loss {
    pub fn is_relative(self) -> bool {
        matches!(self, Self::RelativeL2 | Self::UnbiasedRelativeL2)
    }
}

/// Levels of learned features, two to an entry, over x and y and optionally the parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grid {
    pub levels: u32,
    /// Cells across the first and the last level.
    pub coarsest: u32,
    pub finest: u32,
    /// The most entries in a level. A level with more corners than this is hashed.
    pub table: u32,
    /// Cells along the parameter; 0 for a grid over x and y alone.
    pub depth: u32,
}

impl Grid {
    pub const DEFAULT: Self = Self { levels: 6, coarsest: 16, finest: 512, table: 1 << 14, depth: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Encoding {
    Classic,
    Frequency { octaves: u32 },
    Grid(Grid),
}

/// Describes everything about a network except its weights.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Architecture {
    pub encoding: Vec<Encoding>,
    pub hidden: Vec<u32>,
    pub activation: Activation,
    /// How many inputs it has beyond x, y and the parameter.
    pub inputs: usize,
}

impl Architecture {
    pub const WIDTHS: RangeInclusive<u32> = 16..=128;

    pub fn classic() -> Self {
        Self { encoding: vec![Encoding::Classic], hidden: vec![32, 32], activation: Activation::Relu, inputs: 0 }
    }

    /// Gives the option at fault, and why.
    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let within = |key, what: &str, value: usize, range: RangeInclusive<u32>| {
            let least = *range.start() as usize;
            let most = *range.end() as usize;
            let why = format!("{what} must be from {least} to {most}, not {value}");
            if (least..=most).contains(&value) { Ok(()) } else { Err((key, why)) }
        };
        within("hidden", "the number of layers", self.hidden.len(), 1..=6)?;
        self.hidden.iter().try_for_each(|&width| within("hidden", "a width", width as usize, Self::WIDTHS))?;
        within("inputs", "the number of inputs", self.inputs, 0..=4)?;
        within("encoding", "the number of encodings", self.encoding.len(), 1..=8)?;
        let setting = |what, value: u32, range| within("encoding", what, value as usize, range);
        let mut levels = 0;
        for encoding in &self.encoding {
            match *encoding {
                Encoding::Classic => {}
                Encoding::Frequency { octaves } => setting("`octaves`", octaves, 1..=12)?,
                Encoding::Grid(grid) => {
                    setting("`levels`", grid.levels, 1..=16)?;
                    setting("`coarsest`", grid.coarsest, 1..=16_384)?;
                    setting("`finest`", grid.finest, grid.coarsest..=16_384)?;
                    setting("`table`", grid.table, 16..=1 << 18)?;
                    setting("`depth`", grid.depth, 0..=256)?;
                    levels += grid.levels;
                }
            }
        }
        setting("the number of grid levels in all", levels, 0..=16)?;
        let periodic = self.encoding.iter().filter(|encoding| !matches!(encoding, Encoding::Grid(_))).count();
        within("encoding", "the number of classic and frequency encodings", periodic, 0..=2)
    }

    pub fn has_grid(&self) -> bool {
        self.encoding.iter().any(|encoding| matches!(encoding, Encoding::Grid(_)))
    }
}

/// A `param` that is also an input of the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub min: f64,
    pub max: f64,
    pub default: f64,
}

impl Input {
    pub fn coordinate(&self, value: f64) -> f32 {
        (2.0 * (value - self.min) / (self.max - self.min) - 1.0) as f32
    }

    fn value_at(&self, coordinate: f32) -> f64 {
        self.min + (f64::from(coordinate) + 1.0) / 2.0 * (self.max - self.min)
    }
}

/// A picture's inputs other than x and y, each in −1…1: the parameter, then up to four more.
pub type Coordinates = [f32; 5];

/// What a network's coordinates mean in the sketch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
    /// The seconds that the parameter's −1 and 1 stand for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<[f64; 2]>,
}

impl Domain {
    pub fn coordinates(&self, frame_inputs: &FrameInputs) -> Coordinates {
        let mut coordinates = [frame_inputs.parameter as f32, 0.0, 0.0, 0.0, 0.0];
        for (coordinate, input) in coordinates[1..].iter_mut().zip(&self.inputs) {
            let value =
                frame_inputs.params.get(&input.name).and_then(|value| value.number().ok()).unwrap_or(input.default);
            *coordinate = input.coordinate(value);
        }
        coordinates
    }

    /// That of a picture's fit, as a shader calls it.
    pub fn signature(&self) -> Signature {
        let mut parameters =
            vec![Parameter::input("xy", 2, Range::Measured), Parameter::input("parameter", 1, Range::Measured)];
        parameters.extend(self.inputs.iter().map(|input| Parameter::input(&input.name, 1, Range::Measured)));
        Signature { name: "learned".into(), returns: 3, parameters, ..Signature::default() }
    }

    /// The parameter and the further inputs at `coordinates`, each in its own units.
    pub fn arguments(&self, mut coordinates: Coordinates) -> Coordinates {
        for (coordinate, input) in coordinates[1..].iter_mut().zip(&self.inputs) {
            *coordinate = input.value_at(*coordinate) as f32;
        }
        coordinates
    }

    /// `frame_inputs` as the teacher must see it for a sample at `coordinates`.
    pub fn inputs_at(&self, coordinates: Coordinates, frame_inputs: &FrameInputs) -> FrameInputs {
        let mut frame_inputs = FrameInputs { parameter: coordinates[0].into(), ..frame_inputs.clone() };
        for (&coordinate, input) in coordinates[1..].iter().zip(&self.inputs) {
            frame_inputs.params.insert(input.name.clone(), Value::Number(input.value_at(coordinate)));
        }
        frame_inputs
    }

    /// How this domain, a fit's, differs from a learner's in what the coordinates mean. Defaults do not count.
    pub fn difference_from(&self, learners: &Self) -> Option<String> {
        let time =
            |domain: &Self| domain.time.map_or("no `time`".into(), |[start, end]| format!("`time: [{start}, {end}]`"));
        let inputs = |domain: &Self| {
            let ranges =
                domain.inputs.iter().map(|input| format!("`{}` from {} to {}", input.name, input.min, input.max));
            ranges.reduce(|all, next| format!("{all}, {next}")).unwrap_or("no `inputs`".into())
        };
        let parts = [(time(self), time(learners)), (inputs(self), inputs(learners))];
        let (fits, learners): (Vec<String>, Vec<String>) =
            parts.into_iter().filter(|(fits, learners)| fits != learners).unzip();
        (!fits.is_empty()).then(|| {
            format!("the fit was learned with {}, but the learner has {}", fits.join(" and "), learners.join(" and "))
        })
    }

    pub fn time_at(&self, parameter: f64) -> Option<f64> {
        self.time.map(|[start, end]| start + (parameter + 1.0) / 2.0 * (end - start))
    }

    /// The parameter that plays the mapped span of time in a loop.
    pub fn parameter_at(&self, time: f64) -> Option<f64> {
        let within =
            |[start, end]: [f64; 2]| if time == end { 1.0 } else { ((time - start) / (end - start)).rem_euclid(1.0) };
        self.time.map(|span| 2.0 * within(span) - 1.0)
    }
}

/// A recipe, and what the script or the command line puts in its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub recipe: Recipe,
    pub batch: Option<u32>,
    pub rate: Option<f32>,
    pub seed: Option<u32>,
    pub slices: Option<u32>,
    pub loss: Option<Loss>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holdout: Option<f32>,
    pub encoding: Option<Vec<Encoding>>,
    pub hidden: Option<Vec<u32>>,
    pub activation: Option<Activation>,
    /// The most bytes of the weights file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bits: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub optimizer: Option<Optimizer>,
}

/// Reads a `budget`: bytes, or a size such as "4KiB".
pub fn parse_budget(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let units = [("", 1.0), ("b", 1.0), ("kib", 1024.0), ("kb", 1e3), ("mib", 1_048_576.0), ("mb", 1e6)];
    let factor = units.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name)).map(|(_, factor)| factor);
    match number.trim().parse::<f64>().ok().zip(factor) {
        Some((number, factor)) if number >= 0.0 => Ok((number * factor) as u64),
        _ => Err(format!("expected bytes, or a size in KiB, kB, MiB or MB such as \"4KiB\", not `{text}`")),
    }
}

/// How the rate and Adam's moments change over a fit's life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// The age at which the rate has halved.
    pub half_rate_age: f32,
    /// The share of a planned count over which the rate falls to zero.
    pub cooling: f32,
    /// A live fit waits at least this share of its age for an improvement, and then cools for at least as long.
    pub patience: f32,
    pub betas: [f32; 2],
    /// The rate of a grid, in units of the layers'.
    pub grid_rate: f32,
}

impl Schedule {
    const PICTURE: Self =
        Self { half_rate_age: 2000.0, cooling: 0.5, patience: 0.0, betas: [0.8, 0.95], grid_rate: 1.0 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Training {
    pub recipe: Recipe,
    pub batch: u32,
    /// The peak learning rate of the schedule.
    pub rate: f32,
    pub seed: u32,
    pub slices: u32,
    pub loss: Loss,
    /// The share of the teacher that is withheld from training.
    pub holdout: f32,
    /// Training samples in the pool for each slice.
    pub per_slice: u32,
    pub optimizer: Optimizer,
    pub schedule: Schedule,
}

impl Training {
    pub const LARGEST_BATCH: u32 = 1 << 18;
    pub const MOST_SLICES: u32 = 1024;
    /// The most samples that a pool grows to in order to hold every pixel. Even with four inputs, this fits any device.
    const LARGEST_POOL: u32 = 2_500_000;

    pub fn check_holdout(share: f64) -> Result<f32, String> {
        let is_allowed = (0.0..=0.5).contains(&share);
        if is_allowed { Ok(share as f32) } else { Err(format!("must be a share from 0 to 0.5, not {share}")) }
    }

    /// Sizes the pool for a teacher of fixed size. With nothing held out, a slice holds every pixel if there is room.
    pub fn for_pixels(self, pixels: u32) -> Self {
        let is_whole = self.holdout == 0.0 && pixels <= Self::LARGEST_POOL / self.slices;
        // A small teacher has no use for a large pool.
        let per_slice = if is_whole { pixels } else { self.per_slice.min((4 * pixels).max(1024)) };
        Self { per_slice, ..self }
    }

    /// Every recipe but `classic` mixes slices, samples by contrast, follows a schedule and averages its weights.
    pub fn is_classic(&self) -> bool {
        self.recipe == Recipe::Classic
    }
}

impl Choices {
    pub const fn of(recipe: Recipe) -> Self {
        Self {
            recipe,
            batch: None,
            rate: None,
            seed: None,
            slices: None,
            loss: None,
            holdout: None,
            encoding: None,
            hidden: None,
            activation: None,
            budget: None,
            bits: None,
            optimizer: None,
        }
    }

    /// Takes from `architecture` whatever has not been chosen. The `fine` recipe counts as a choice of encoding.
    pub fn default_to(&mut self, architecture: &Architecture) {
        if self.recipe != Recipe::Fine {
            self.encoding.get_or_insert_with(|| architecture.encoding.clone());
        }
        self.hidden.get_or_insert_with(|| architecture.hidden.clone());
        self.activation.get_or_insert(architecture.activation);
    }

    pub fn architecture(&self, inputs: usize) -> Architecture {
        let mut own = Architecture::classic();
        if self.recipe == Recipe::Fine {
            // The coarse levels follow edges that move with the parameter; the fine ones hold detail that stays.
            own.encoding.push(Encoding::Grid(Grid { levels: 3, coarsest: 16, finest: 64, depth: 8, ..Grid::DEFAULT }));
            own.encoding.push(Encoding::Grid(Grid { levels: 3, coarsest: 128, ..Grid::DEFAULT }));
        }
        Architecture {
            encoding: self.encoding.clone().unwrap_or(own.encoding),
            hidden: self.hidden.clone().unwrap_or(own.hidden),
            activation: self.activation.unwrap_or(own.activation),
            inputs,
        }
    }

    pub fn check_bits(bits: u32) -> Result<u32, String> {
        if [4, 8, 16].contains(&bits) { Ok(bits) } else { Err(format!("must be 4, 8 or 16, not {bits}")) }
    }

    /// Checks choices that come from a file. A script's choices are checked as they are read.
    pub fn check(&self, inputs: usize) -> Result<(), String> {
        let within = |count: Option<u32>, most: u32| count.is_none_or(|count| (1..=most).contains(&count));
        let rate = self.rate.is_none_or(|rate| rate > 0.0 && rate.is_finite());
        if !within(self.batch, Training::LARGEST_BATCH) || !within(self.slices, Training::MOST_SLICES) || !rate {
            return Err("`batch`, `slices` or `rate` is out of range".into());
        }
        if let Some(bits) = self.bits {
            Self::check_bits(bits).map_err(|why| format!("`bits` {why}"))?;
        }
        Training::check_holdout(self.holdout.unwrap_or(0.0).into()).map_err(|why| format!("`holdout` {why}"))?;
        self.architecture(inputs).check().map_err(|(key, why)| format!("`{key}`: {why}"))
    }

    pub fn training(&self, architecture: &Architecture) -> Training {
        let (batch, rate, slices) = match self.recipe {
            Recipe::Classic => (256, 0.001, 13),
            Recipe::Standard => (256, 0.03, 25),
            Recipe::Fine => (2048, 0.02, 25),
        };
        // Larger networks need a lower rate: a step moves each unit by about the rate times its number of inputs,
        // and the layers compound that.
        let units: u32 = architecture.hidden.iter().sum();
        let rate_scale = if self.recipe == Recipe::Classic { 1.0 } else { (64.0 / units as f32).powf(0.55).min(1.0) };
        let batch = self.batch.unwrap_or(batch);
        let slices = self.slices.unwrap_or(slices + 48 * architecture.inputs as u32);
        let pool = if architecture.has_grid() || batch > 1024 { 2_000_000 } else { 480_000 };
        Training {
            recipe: self.recipe,
            batch,
            rate: self.rate.unwrap_or(rate * rate_scale),
            seed: self.seed.unwrap_or(42),
            slices,
            loss: self.loss.unwrap_or(Loss::L2),
            holdout: self.holdout.unwrap_or(0.125),
            per_slice: pool / slices,
            optimizer: self.optimizer.unwrap_or(Optimizer::Adam),
            schedule: Schedule::PICTURE,
        }
    }
}

/// Which saves start a fit again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetOnReload {
    Always,
    /// Those that change what feeds the teacher.
    Teacher,
    Never,
}

#[derive(Clone, Debug)]
pub struct Learn {
    /// The target that it learns; or with `rows`, the one that shows the teacher.
    pub teacher: usize,
    pub output: usize,
    pub rows: Option<Box<Rows>>,
    pub choices: Choices,
    pub domain: Domain,
    pub steps: Option<u32>,
    pub iterations: Option<Supplied>,
    /// The value of the parameter at which the fit is shown while it learns.
    pub parameter: f64,
    pub backend: Backend,
    pub reset_on_reload: ResetOnReload,
    /// The folder of a saved fit to start from.
    pub from: Option<PathBuf>,
    pub note: String,
    pub custom: Option<PathBuf>,
}

impl Learn {
    /// With every default; `output` is set when the pass is declared.
    pub fn new(teacher: usize) -> Self {
        Self {
            teacher,
            output: teacher,
            rows: None,
            choices: Choices::of(Recipe::Standard),
            domain: Domain::default(),
            steps: None,
            iterations: None,
            parameter: 0.0,
            backend: Backend::Auto,
            reset_on_reload: ResetOnReload::Always,
            from: None,
            note: String::new(),
            custom: None,
        }
    }

    /// What its samples are taken from.
    pub fn feed(&self) -> Resource {
        self.rows.as_ref().map_or(Resource::Target(self.teacher), |rows| Resource::Buffer(rows.buffer))
    }

    /// Whether the script says nothing that depends on the size of an update.
    pub fn leaves_batch_open(&self) -> bool {
        let Choices { recipe, batch, .. } = self.choices;
        recipe != Recipe::Classic && batch.is_none() && self.steps.is_none() && self.iterations.is_none()
    }

    /// Checks a value of `iterations_per_frame`.
    pub fn iterations(value: &Value) -> Result<u32, String> {
        value.integer(0, 10_000)
    }
}

#[derive(Clone, Debug)]
pub struct Frozen {
    pub folder: PathBuf,
    pub parameter: Option<Supplied>,
    pub backend: Backend,
}
