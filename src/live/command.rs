//! The table of console commands, which gives parsing, help and completion.

use std::path::PathBuf;

use super::clock::ClockChange;
use super::event::Status;
use super::lens::{CHANNELS, LensChange, MOST_STOPS, MOST_ZOOM};
use crate::control::Knob;
use crate::diagnostic::closest;
use crate::export;
use crate::plan::{Named, Value, parse_value};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Reset {
        all: bool,
    },
    Undo,
    Save(Option<String>),
    Export(PathBuf, export::Options),
    Learn(Learning),
    View(String),
    /// `None` is `auto`.
    Parameter(Option<f64>),
    Set(String, Value),
    /// `None` is every param.
    Unset(Option<String>),
    Keep,
    Midi(Midi),
    Load(PathBuf),
    Measure(Option<f64>),
    /// `None` switches.
    Swap(Option<bool>),
    Clock(ClockChange),
    Step(u32),
    Probe([u32; 2], Option<String>),
    Snap(PathBuf, Option<String>),
    Record(PathBuf, Option<String>),
    StopRecording,
    /// `None` switches.
    Fullscreen(Option<bool>),
    Watch {
        file: String,
        line: u32,
        expression: String,
    },
    ReportWatch,
    StopWatching,
    Inspect(LensChange),
    /// `None` is every target and buffer.
    Clear(Option<String>),
    Coverage,
    Reload,
    Status,
    Help(Option<String>),
    Quit,
}

impl Command {
    /// Whether it is of no use without a sketch on the device.
    pub fn needs_a_sketch(&self) -> bool {
        !matches!(
            self,
            Self::Save(_)
                | Self::Export(..)
                | Self::Undo
                | Self::Clock(_)
                | Self::StopRecording
                | Self::Status
                | Self::Help(_)
                | Self::Quit
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learning {
    On,
    Off,
    /// From a key.
    Toggle,
    Count(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Midi {
    List,
    Learn(Knob),
    Forget(Knob),
}

/// What an argument can be completed to.
#[derive(Clone, Copy)]
enum Completion {
    Nothing,
    Words(&'static [&'static str]),
    Views,
    Targets,
    Files,
    Params,
    Commands,
    Formats,
    ExportFlags,
}

struct Entry {
    usage: &'static str,
    /// Short enough for a column of `overview`.
    brief: &'static str,
    about: &'static str,
    completions: &'static [Completion],
    /// `Ok(None)` where the words do not fit the usage.
    parse: fn(&[&str]) -> Result<Option<Command>, String>,
}

pub const VIEWS: [&str; 4] = ["compare", "source", "learned", "error"];

fn number(word: &str) -> Result<f64, String> {
    word.parse()
        .ok()
        .filter(|number: &f64| (*number as f32).is_finite())
        .ok_or_else(|| format!("`{word}` is not a number"))
}

fn whole(word: &str) -> Result<u32, String> {
    Value::Number(number(word)?).integer(0, u32::MAX)
}

pub fn parameter(word: &str) -> Result<f64, String> {
    Some(number(word)?)
        .filter(|value| value.abs() <= 1.0)
        .ok_or_else(|| format!("the parameter lies in -1…1, and {word} does not"))
}

fn span(start: f64, end: f64) -> Result<Command, String> {
    if end - start < 1e-6 {
        Err("the end must come after the start".into())
    } else {
        Ok(Command::Clock(ClockChange::Loop(Some([start, end]))))
    }
}

/// `place` may also have a column, as an error's has.
fn watch(place: &str, words: &[&str]) -> Result<Command, String> {
    let numbered = |text: &'_ str| {
        text.rsplit_once(':').and_then(|(before, number)| Some((before.to_owned(), number.parse().ok()?)))
    };
    let (file, line) = numbered(place).ok_or_else(|| format!("`{place}` has no line number"))?;
    let (file, line) = numbered(&file).unwrap_or((file, line));
    let expression = words.join(" ").trim_end_matches(';').to_owned();
    let depths = expression.chars().scan(0, |depth: &mut i32, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some(*depth)
    });
    let is_balanced = depths.clone().all(|depth| depth >= 0) && depths.last() == Some(0);
    if !is_balanced || [";", "{", "}", "#", "\\", "\"", "//", "/*"].iter().any(|part| expression.contains(part)) {
        return Err(format!("`{expression}` is not one expression"));
    }
    Ok(Command::Watch { file, line, expression })
}

fn within(word: &str, what: &str, least: f64, most: f64) -> Result<f64, String> {
    Some(number(word)?)
        .filter(|value| (least..=most).contains(value))
        .ok_or_else(|| format!("{what} lies in {least}…{most}, and {word} does not"))
}

fn lens_change(words: &[&str]) -> Result<LensChange, String> {
    let zoom = |word: &str| within(word, "the factor", 1.0, MOST_ZOOM);
    Ok(match *words {
        [] => LensChange::Report,
        ["off"] => LensChange::Off,
        ["exposure", stops] => LensChange::Exposure(within(stops, "the exposure", -MOST_STOPS, MOST_STOPS)?),
        ["channel", "rgb" | "off"] => LensChange::AllChannels,
        ["channel", name] if CHANNELS.contains(&name) => {
            LensChange::Channel(CHANNELS.iter().position(|known| *known == name))
        }
        ["signed"] => LensChange::Signed(None),
        ["signed", state @ ("on" | "off")] => LensChange::Signed(Some(state == "on")),
        ["zoom", factor] => LensChange::Zoom(zoom(factor)?, None),
        ["zoom", factor, x, y] => LensChange::Zoom(zoom(factor)?, Some([whole(x)?, whole(y)?])),
        ["nan"] => LensChange::Nan(None),
        ["nan", state @ ("on" | "off")] => LensChange::Nan(Some(state == "on")),
        _ => return Err(format!("`{}` is no setting", words.join(" "))),
    })
}

/// The words of `export`. They may also be written as on the command line, with `--format` and `--out`.
#[derive(clap::Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct ExportWords {
    words: Vec<String>,
    #[arg(long)]
    out: Option<String>,
    #[command(flatten)]
    options: export::Options,
}

fn export(words: &[&str]) -> Result<Command, String> {
    let ExportWords { mut words, out, mut options } = clap::Parser::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        cause.split_whitespace().collect::<Vec<_>>().join(" ")
    })?;
    words.extend(out);
    match &words[..] {
        [path] if export::Format::parse(path).is_err() => Ok(Command::Export(path.into(), options)),
        [format, path] if options.format.is_none() => {
            options.format = Some(export::Format::parse(format)?);
            Ok(Command::Export(path.into(), options))
        }
        _ => Err("it takes one path, such as `fit.glsl`, and one format at most".into()),
    }
}

/// Defines the table: each command's usage, help, completions, and the forms that its arguments may take.
macro_rules! commands {
    ($($usage:literal, $brief:literal, $about:literal, $completions:expr, { $($form:pat $(if $guard:expr)? => $command:expr),+ $(,)? })+) => {
        static COMMANDS: &[Entry] = &[$(Entry {
            usage: $usage,
            brief: $brief,
            about: $about,
            completions: &$completions,
            #[allow(unreachable_patterns, reason = "a form may take any words")]
            parse: |words| Ok(match *words { $($form $(if $guard)? => Some($command),)+ _ => None }),
        }),+];
    };
}

commands! {
    "reset [all]", "start the fit again",
    "start the fit again; `all` also clears targets, buffers and the clock", [Completion::Words(&["all"])], {
        [] => Command::Reset { all: false },
        ["all"] => Command::Reset { all: true },
    }
    "undo", "bring back the last fit",
    "bring back the fit that a save, `reset` or `load` replaced", [], { [] => Command::Undo }
    "save [NAME|PATH]", "write the fit to a folder",
    "write the fit to a new folder under fits/, or at a path", [], {
        [] => Command::Save(None),
        [name] => Command::Save(Some(name.into())),
    }
    "export [FORMAT] PATH [FLAGS]", "write the fit as code",
    "write the fit as code or a page, with the flags of `pupil export`",
    [Completion::Formats, Completion::Nothing, Completion::ExportFlags], {
        ref words @ [_, ..] => export(words)?,
    }
    "learn [on|off|N]", "train, or stop training",
    "train, stop, or run N more updates and stop", [Completion::Words(&["on", "off"])], {
        [] | ["on"] => Command::Learn(Learning::On),
        ["off"] => Command::Learn(Learning::Off),
        [count] => Command::Learn(Learning::Count(whole(count)?)),
    }
    "view compare|source|learned|error|TARGET", "choose the window's view",
    "choose what the window shows", [Completion::Views], {
        [name] => Command::View(name.into()),
    }
    "parameter P|auto", "hold the parameter",
    "hold the parameter at P, in -1…1", [Completion::Words(&["auto"])], {
        ["auto"] => Command::Parameter(None),
        [value] => Command::Parameter(Some(parameter(value)?)),
    }
    "set NAME VALUE…", "change a param",
    "change a param", [Completion::Params], {
        [name, ref values @ ..] => Command::Set(name.into(), parse_value(&values.join(" "))?),
    }
    "unset [NAME]", "put a param back",
    "give a param, or all, the script's value again", [Completion::Params], {
        [] => Command::Unset(None),
        [name] => Command::Unset(Some(name.into())),
    }
    "keep", "write the params to disk",
    "write the params, MIDI bindings and orbited view into the sketch's folder", [], { [] => Command::Keep }
    "midi [learn|forget NAME]", "bind a MIDI control",
    "bind a param to the next MIDI control that moves, or list the bindings",
    [Completion::Words(&["learn", "forget"]), Completion::Params], {
        [] => Command::Midi(Midi::List),
        ["learn", name] => Command::Midi(Midi::Learn(name.to_owned().try_into()?)),
        ["forget", name] => Command::Midi(Midi::Forget(name.to_owned().try_into()?)),
    }
    "load FIT", "go on from a saved fit",
    "go on from a saved fit", [], { [fit] => Command::Load(fit.into()) }
    "measure [P]", "the fit's error and time",
    "the fit's error, and the time that teacher and network take", [], {
        [] => Command::Measure(None),
        [value] => Command::Measure(Some(parameter(value)?)),
    }
    "swap [on|off]", "call fits, or originals",
    "have every `replace` call its fit, or the shader's own function", [Completion::Words(&["on", "off"])], {
        [] => Command::Swap(None),
        [state @ ("on" | "off")] => Command::Swap(Some(state == "on")),
    }
    "pause", "stop the clock",
    "stop the clock", [], { [] => Command::Clock(ClockChange::Pause) }
    "play", "start the clock",
    "start the clock", [], { [] => Command::Clock(ClockChange::Play) }
    "step [N]", "run some frames",
    "pause, and run N frames", [], { [] => Command::Step(1), [count] => Command::Step(whole(count)?) }
    "time T", "set the clock",
    "set the clock, in seconds", [], { [time] => Command::Clock(ClockChange::Time(number(time)?)) }
    "speed FACTOR", "change the clock's speed",
    "run the clock faster, slower or backwards", [], { [factor] => Command::Clock(ClockChange::Speed(number(factor)?)) }
    "loop [START] END|off", "repeat a span of time",
    "repeat a span of time, in seconds", [Completion::Words(&["off"])], {
        ["off"] => Command::Clock(ClockChange::Loop(None)),
        [end] => span(0.0, number(end)?)?,
        [start, end] => span(number(start)?, number(end)?)?,
    }
    "probe X Y [TARGET]", "print one pixel",
    "print one pixel", [Completion::Nothing, Completion::Nothing, Completion::Targets], {
        [x, y] => Command::Probe([whole(x)?, whole(y)?], None),
        [x, y, target] => Command::Probe([whole(x)?, whole(y)?], Some(target.into())),
    }
    "snap FILE [TARGET]", "write a picture",
    "write a picture as .png, .exr or .npy", [Completion::Nothing, Completion::Targets], {
        [file] => Command::Snap(file.into(), None),
        [file, target] => Command::Snap(file.into(), Some(target.into())),
    }
    "record FILE|stop [TARGET]", "write a video",
    "write every frame to .mp4, .webm, .gif or a name with %04d",
    [Completion::Words(&["stop"]), Completion::Targets], {
        ["stop"] => Command::StopRecording,
        [file] => Command::Record(file.into(), None),
        [file, target] => Command::Record(file.into(), Some(target.into())),
    }
    "fullscreen [on|off]", "fill the screen",
    "fill the screen with the window, or stop", [Completion::Words(&["on", "off"])], {
        [] => Command::Fullscreen(None),
        [state @ ("on" | "off")] => Command::Fullscreen(Some(state == "on")),
    }
    "watch FILE:LINE EXPRESSION|off", "show a shader's variable", "show an expression's value at a line of a shader, for every pixel", [Completion::Files], {
        [] => Command::ReportWatch,
        ["off"] => Command::StopWatching,
        [place, ref words @ ..] if !words.is_empty() => watch(place, words)?,
    }
    "inspect exposure STOPS, channel r|g|b|a, signed, zoom FACTOR X Y, nan on|off, off", "change how pictures show", "change only what the window shows",
    [Completion::Words(&["exposure", "channel", "signed", "zoom", "nan", "off"])], {
        ref words @ [..] => Command::Inspect(lens_change(words)?),
    }
    "clear [TARGET]", "clear feedback", "clear feedback, and leave the clock, the camera and the fit alone", [Completion::Targets], {
        [] => Command::Clear(None),
        [target] => Command::Clear(Some(target.into())),
    }
    "coverage", "find unwritten elements",
    "find elements that a launch leaves unwritten", [], { [] => Command::Coverage }
    "reload", "load the sketch again",
    "load the sketch again", [], { [] => Command::Reload }
    "status", "print the session's state",
    "print the state of the session", [], { [] => Command::Status }
    "help [COMMAND]", "explain a command",
    "list the commands", [Completion::Commands], {
        [] => Command::Help(None),
        [name] => Command::Help(Some(name.into())),
    }
    "quit", "end the session",
    "end the session", [], { [] => Command::Quit }
}

impl Entry {
    fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }

    fn find(name: &str) -> Result<&'static Self, String> {
        COMMANDS.iter().find(|entry| entry.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let started = || COMMANDS.iter().map(Self::name).find(|known| name.len() > 1 && known.starts_with(name));
            let synonym = (name == "exit").then_some("quit");
            match closest(name, COMMANDS.iter().map(Self::name)).or_else(started).or(synonym) {
                Some(near) => format!("unknown command `{name}`; did you mean `{near}`?"),
                None => format!("unknown command `{name}`; `help` lists them"),
            }
        })
    }
}

/// Words are parted by spaces, and quotes keep one together. A backslash is an ordinary character, as in Windows paths.
fn words(line: &str) -> Result<Vec<&str>, String> {
    let mut words = Vec::new();
    let mut rest = line.trim();
    while let Some(first) = rest.chars().next() {
        let (word, after) = match first {
            '"' | '\'' => rest[1..].split_once(first).ok_or("a quote is not closed")?,
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}

pub fn parse(line: &str) -> Result<Command, String> {
    let words = words(line)?;
    let (name, arguments) = words.split_first().ok_or("the line is empty")?;
    let entry = Entry::find(name)?;
    let usage = format!("usage: {}", entry.usage);
    (entry.parse)(arguments).map_err(|why| format!("{why}; {usage}"))?.ok_or(usage)
}

pub fn help(name: Option<&str>) -> Result<String, String> {
    let entries: Vec<&Entry> =
        name.map_or(Ok(COMMANDS.iter().collect()), |name| Entry::find(name).map(|entry| vec![entry]))?;
    Ok(entries.iter().map(|entry| format!("{:<25} {}", entry.usage, entry.about)).collect::<Vec<_>>().join("\n"))
}

/// Every command in two columns, which fit a console of 80×24.
pub fn overview() -> String {
    let cells: Vec<String> = COMMANDS.iter().map(|entry| format!("{:<10} {}", entry.name(), entry.brief)).collect();
    let (left, right) = cells.split_at(cells.len().div_ceil(2));
    let rows =
        left.iter().enumerate().map(|(row, cell)| format!("{cell:<39}{}\n", right.get(row).map_or("", String::as_str)));
    rows.chain(["\n`help COMMAND` gives its arguments.".into()]).collect()
}

/// The usage of the command that `line` starts with.
pub fn usage(line: &str) -> Option<&'static str> {
    Entry::find(line.split_whitespace().next()?).ok().map(|entry| entry.usage)
}

/// The words that could stand in place of the last word of `line`.
pub fn completions(line: &str, status: &Status) -> Vec<String> {
    let (before, partial) = line.rsplit_once(' ').unwrap_or(("", line));
    let before: Vec<&str> = before.split_whitespace().collect();
    let completion = match before.split_first() {
        None => Some(&Completion::Commands),
        Some((name, arguments)) => Entry::find(name).ok().and_then(|entry| entry.completions.get(arguments.len())),
    };
    let targets = status.targets.iter().map(String::as_str);
    let all: Vec<&str> = match completion.unwrap_or(&Completion::Nothing) {
        Completion::Nothing => Vec::new(),
        Completion::Words(words) => words.to_vec(),
        Completion::Views => VIEWS.into_iter().chain(targets.filter(|name| !VIEWS.contains(name))).collect(),
        Completion::Targets => targets.collect(),
        Completion::Files => status.shaders.iter().map(String::as_str).chain(["off"]).collect(),
        Completion::Params => status.params.iter().map(|(param, _)| param.name.as_str()).collect(),
        Completion::Formats => export::Format::ALL.iter().map(|(word, _)| *word).collect(),
        Completion::ExportFlags => vec!["--name", "--textures", "--compact", "--half"],
        Completion::Commands => COMMANDS.iter().map(Entry::name).collect(),
    };
    all.into_iter().filter(|word| word.starts_with(partial)).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_read_as_people_type_them() {
        assert_eq!(
            parse("  snap \"my shots\\a b.png\"  source "),
            Ok(Command::Snap("my shots\\a b.png".into(), Some("source".into())))
        );
        assert_eq!(parse("set tint [1, 0.5,0]"), Ok(Command::Set("tint".into(), Value::vector([1.0, 0.5, 0.0]))));
        assert_eq!(parse("LEARN 1e3"), Ok(Command::Learn(Learning::Count(1000))));
    }

    #[test]
    fn mistakes_say_what_would_work() {
        for (line, hint) in [
            ("rest", "did you mean `reset`"),
            ("probe 1", "usage: probe X Y"),
            ("learn 2.5", "whole number"),
            ("parameter 2", "-1…1"),
            ("time nan", "not a number"),
        ] {
            assert!(parse(line).unwrap_err().contains(hint), "{line}: {:?}", parse(line));
        }
    }

    #[test]
    fn completion_knows_commands_and_the_sketchs_names() {
        let status = Status { targets: vec!["source".into(), "scene".into()], ..Status::default() };
        assert_eq!(completions("re", &status), ["reset", "record", "reload"]);
        assert_eq!(completions("view s", &status), ["source", "scene"]);
        assert_eq!(completions("probe 1 2 sc", &status), ["scene"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::properties::seeded())]

        #[test]
        fn any_line_parses_or_says_why_not(which: proptest::sample::Index, rest in "( ?(\\PC{0,4}|-?[0-9.e]{1,12}|[\"',\\[]|on|all|auto)){0,4}") {
            let line = format!("{}{rest}", which.get(COMMANDS).name());
            let parsed = parse(&line);
            proptest::prop_assert!(parsed.as_ref().err().is_none_or(|why| ["usage", "unknown", "quote"].iter().any(|word| why.contains(word))));
            // Compared as text, since a value may be NaN.
            proptest::prop_assert_eq!(format!("{parsed:?}"), format!("{:?}", parse(&format!("  {line} "))));
            let partial = line.rsplit(' ').next().unwrap();
            proptest::prop_assert!(completions(&line, &Status::default()).iter().all(|word| word.starts_with(partial)));
        }
    }

    #[test]
    fn the_manual_has_every_command() {
        let manual = std::fs::read_to_string("docs/commands.md").unwrap().replace("\\|", "|");
        for entry in COMMANDS {
            assert!(manual.contains(&format!("`{}`", entry.usage)), "{}", entry.usage);
        }
    }
}
