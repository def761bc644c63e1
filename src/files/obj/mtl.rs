//! Material libraries: the diffuse colour, its map, and opacity.

use std::collections::BTreeMap;

use glam::{Mat3, Vec2, Vec3};

use super::parse::Name;
use super::statements::{Faults, number, numbers, statements, words};
use crate::files::omissions::quote;

/// The constants of lighting, which is up to the sketch's shader.
const OF_LIGHTING: [&str; 17] = [
    "ka",
    "ks",
    "kt",
    "km",
    "tf",
    "ns",
    "ni",
    "illum",
    "sharpness",
    "pr",
    "pm",
    "ps",
    "pc",
    "pcr",
    "aniso",
    "anisor",
    "map_aat",
];

/// The options of a map, each with the most arguments that it takes, and the arguments with which it changes nothing.
const OPTIONS: [(&str, usize, &str); 14] = [
    ("-o", 3, ""),
    ("-s", 3, ""),
    ("-clamp", 1, ""),
    ("-t", 3, "0 0 0"),
    ("-mm", 2, "0 1"),
    ("-blendu", 1, "on"),
    ("-blendv", 1, "on"),
    ("-cc", 1, "off"),
    ("-bm", 1, "1"),
    ("-boost", 1, "0"),
    ("-texres", 1, ""),
    ("-imfchan", 1, ""),
    ("-type", 1, ""),
    ("-colorspace", 1, "sRGB"),
];

/// From CIE XYZ to linear sRGB, column by column.
const XYZ_TO_RGB: Mat3 =
    Mat3::from_cols_array(&[3.2406, -0.9689, 0.0557, -1.5372, 1.8758, -0.2040, -0.4986, 0.0415, 1.0570]);

#[derive(Clone)]
pub struct Map {
    pub file: Name,
    pub offset: Vec2,
    pub scale: Vec2,
    pub clamps: bool,
    /// Its options that Pupil does not follow.
    pub ignored: Vec<&'static str>,
}

#[derive(Clone, Default)]
pub struct Definition {
    pub diffuse: Option<[f32; 3]>,
    pub diffuse_map: Option<Map>,
    pub alpha_map: Option<Map>,
    dissolve: Option<f32>,
    transparency: Option<f32>,
    /// The keywords of its statements that Pupil does not follow.
    pub ignored: Vec<String>,
}

impl Definition {
    pub fn opacity(&self) -> f32 {
        self.dissolve.or(self.transparency.map(|transparency| 1.0 - transparency)).unwrap_or(1.0)
    }

    fn read(&mut self, keyword: &str, rest: &str) -> Result<(), String> {
        let unreadable = |what: &str| format!("{} needs {what}, so this line is left out", quote(keyword));
        let one_number = |text: &str| words(text).next().and_then(number).ok_or_else(|| unreadable("a number"));
        match keyword.to_lowercase().as_str() {
            "kd" => {
                self.diffuse = Some(colour(rest).ok_or_else(|| unreadable("1 or 3 numbers, in RGB or after `xyz`"))?)
            }
            "d" if rest.starts_with("-halo") => {
                self.dissolve = Some(one_number(&rest["-halo".len()..])?);
                self.ignored.push("d -halo".into());
            }
            "d" => self.dissolve = Some(one_number(rest)?),
            // Some exporters write `Tr` with the meaning of `d`, and no one means a material to be invisible.
            "tr" => self.transparency = Some(one_number(rest)?).filter(|&transparency| transparency < 1.0),
            "ke" if colour(rest) == Some([0.0; 3]) => {}
            known if OF_LIGHTING.contains(&known) => {}
            _ if self.ignored.iter().any(|known| known == keyword) || self.ignored.len() > 32 => {}
            _ => self.ignored.push(keyword.into()),
        }
        Ok(())
    }
}

/// `r [g b]` or `xyz x [y z]`. One number stands for all three.
fn colour(text: &str) -> Option<[f32; 3]> {
    let xyz = text.strip_prefix("xyz");
    let values = match numbers::<4>(xyz.unwrap_or(text))? {
        ([grey, ..], 1) => [grey; 3],
        ([red, green, blue, _], 3 | 4) => [red, green, blue],
        _ => return None,
    };
    Some(if xyz.is_some() { (XYZ_TO_RGB * Vec3::from(values)).into() } else { values })
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_ascii_start())
}

/// Options, then a file's name, which may hold spaces. Some exporters put the options last.
fn map(text: &str, line: u32) -> Map {
    let mut map = Map {
        file: Name { text: String::new(), line },
        offset: Vec2::ZERO,
        scale: Vec2::ONE,
        clamps: false,
        ignored: Vec::new(),
    };
    let mut name = None;
    let mut rest = text;
    while !rest.is_empty() {
        let (word, mut after) = first_word(rest);
        let Some(&(option, most, neutral)) = OPTIONS.iter().find(|(option, ..)| option.eq_ignore_ascii_case(word))
        else {
            let at = text.len() - rest.len();
            name = Some(name.map_or(at, |name: std::ops::Range<usize>| name.start)..at + word.len());
            rest = after;
            continue;
        };
        let mut arguments = Vec::new();
        while arguments.is_empty() || arguments.len() < most && number(first_word(after).0).is_some() {
            let argument;
            (argument, after) = first_word(after);
            arguments.push(argument);
        }
        let pair = |missing: f32| {
            Vec2::from([0, 1].map(|at| arguments.get(at).and_then(|word| number(word)).unwrap_or(missing)))
        };
        let is_same = |(given, neutral): (&&str, &str)| {
            given.eq_ignore_ascii_case(neutral) || number(given).is_some_and(|given| number(neutral) == Some(given))
        };
        match option {
            "-o" => map.offset = pair(0.0),
            "-s" => map.scale = pair(1.0),
            "-clamp" => map.clamps = arguments[0].eq_ignore_ascii_case("on"),
            _ if arguments.iter().zip(neutral.split(' ')).all(is_same) => {}
            _ => map.ignored.push(option),
        }
        rest = after;
    }
    map.file.text = text[name.unwrap_or_default()].into();
    map
}

/// The materials by their names.
pub fn parse(text: &str, faults: &mut Faults) -> BTreeMap<String, Definition> {
    let mut all = BTreeMap::<String, Definition>::new();
    let mut current = None;
    for statement in statements(text) {
        let (keyword, rest) = statement.parts();
        let line = statement.line;
        if keyword.eq_ignore_ascii_case("newmtl") {
            if all.insert(rest.into(), Definition::default()).is_some() {
                faults.add(
                    line,
                    &format!("the material {} is defined again, and the earlier one is left out", quote(rest)),
                );
            }
            current = Some(rest.to_owned());
            continue;
        }
        let Some(definition) = current.as_ref().and_then(|name| all.get_mut(name)) else {
            faults.add(line, "this comes before any `newmtl`, so it is left out");
            continue;
        };
        let stated = || Some(map(rest, line)).filter(|map| !map.file.text.is_empty());
        if keyword.eq_ignore_ascii_case("map_Kd") {
            definition.diffuse_map = stated();
        } else if keyword.eq_ignore_ascii_case("map_d") {
            definition.alpha_map = stated();
        } else if let Err(why) = definition.read(keyword, rest) {
            faults.add(line, &why);
        }
    }
    all
}
