//! An OBJ file's statements as lists of vertices and of elements. A bad line costs only what depends on it.

use std::ops::Range;

use super::statements::{Faults, numbers, statements, words};
use crate::files::omissions::quote;
use crate::plan::{Topology, limits};

/// In place of an index that is left out.
pub const NONE: u32 = u32::MAX;
/// In place of one that leads to nothing.
const INVALID: u32 = u32::MAX - 1;

const FREE_FORM: [&str; 19] = [
    "bmat", "con", "cstype", "ctech", "curv", "curv2", "deg", "end", "hole", "mg", "parm", "scrv", "sp", "stech",
    "step", "surf", "trim", "vp", "res",
];

/// Indices from 0.
#[derive(Clone, Copy)]
pub struct Corner {
    pub position: u32,
    pub uv: u32,
    pub normal: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Smoothing {
    /// The file has no `s` statement.
    Unstated,
    Flat,
    Group(u32),
}

/// A face, a chain of lines, or some points.
pub struct Element {
    pub topology: Topology,
    pub corners: Range<u32>,
    pub smoothing: Smoothing,
    pub line: u32,
}

/// The rest of a statement that names something, and its line.
#[derive(Clone, Default)]
pub struct Name {
    pub text: String,
    pub line: u32,
}

/// The elements of one object or group that have one material.
#[derive(Default)]
pub struct Part {
    pub material: Name,
    pub elements: Vec<Element>,
}

/// A vertex, coordinate or normal that could not be read is NaN, and keeps the later ones in their places.
#[derive(Default)]
pub struct Obj {
    pub positions: Vec<[f32; 3]>,
    /// Empty, or one for each position.
    pub colors: Vec<[f32; 4]>,
    /// With v running up.
    pub uvs: Vec<[f32; 2]>,
    pub normals: Vec<[f32; 3]>,
    pub corners: Vec<Corner>,
    pub parts: Vec<Part>,
    pub libraries: Vec<Name>,
}

struct Parser<'a> {
    obj: Obj,
    faults: &'a mut Faults,
    line: u32,
    part: Part,
    smoothing: Smoothing,
    /// Triangles, lines and points so far.
    count: usize,
    /// Whether any line has tried to draw something.
    has_elements: bool,
}

pub fn parse(text: &str, faults: &mut Faults) -> Result<Obj, String> {
    let obj = Obj::default();
    let part = Part::default();
    let mut parser =
        Parser { obj, faults, line: 0, part, smoothing: Smoothing::Unstated, count: 0, has_elements: false };
    for statement in statements(text) {
        parser.line = statement.line;
        let (keyword, rest) = statement.parts();
        if !parser.read(keyword, rest)? && !parser.read(&keyword.to_lowercase(), rest)? {
            parser.fault(&format!("Pupil does not read the statement {}", quote(keyword)));
        }
    }
    parser.finish()
}

impl Parser<'_> {
    fn fault(&mut self, message: &str) {
        self.faults.add(self.line, message);
    }

    /// Gives whether it knows the keyword.
    fn read(&mut self, keyword: &str, rest: &str) -> Result<bool, String> {
        match keyword {
            "v" => self.position(rest),
            "vt" => {
                let uv = self.vector(rest, 1, "`vt` needs 1 to 3 numbers, so this coordinate is left out");
                self.obj.uvs.push([uv[0], uv[1]]);
            }
            "vn" => {
                let normal = self.vector(rest, 3, "`vn` needs 3 numbers, so this normal is made up");
                self.obj.normals.push(normal);
            }
            "f" | "fo" => self.element(Topology::Triangles, rest)?,
            "l" => self.element(Topology::Lines, rest)?,
            "p" => self.element(Topology::Points, rest)?,
            "s" => self.smoothing(rest),
            "o" | "g" => self.start_part(self.part.material.clone()),
            "usemtl" if rest == self.part.material.text => {}
            "usemtl" => self.start_part(Name { text: rest.into(), line: self.line }),
            "mtllib" => self.obj.libraries.push(Name { text: rest.into(), line: self.line }),
            _ if FREE_FORM.contains(&keyword) => {
                self.has_elements = true;
                self.fault("free-form curves and surfaces are left out");
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn vector(&mut self, text: &str, fewest: usize, fault: &str) -> [f32; 3] {
        let read = numbers(text).filter(|&(_, count)| count >= fewest);
        if read.is_none() {
            self.fault(fault);
        }
        read.map_or([f32::NAN; 3], |(vector, _)| vector)
    }

    /// A fourth number is a weight that only free-form surfaces use. Scanners add a colour, with or without alpha.
    fn position(&mut self, text: &str) {
        let (position, color) = match numbers::<7>(text) {
            Some(([x, y, z, ..], 2..=4)) => ([x, y, z], None),
            Some(([x, y, z, red, green, blue, _], 6)) => ([x, y, z], Some([red, green, blue, 1.0])),
            Some(([x, y, z, color @ ..], 7)) => ([x, y, z], Some(color)),
            _ => {
                self.fault("`v` needs x, y and z, and perhaps a weight or a colour; what uses this vertex is left out");
                ([f32::NAN; 3], None)
            }
        };
        if let Some(color) = color {
            self.obj.colors.resize(self.obj.positions.len(), [1.0; 4]);
            self.obj.colors.push(color);
        }
        self.obj.positions.push(position);
    }

    fn smoothing(&mut self, text: &str) {
        let word = words(text).next().unwrap_or("off").to_lowercase();
        self.smoothing = match (word.as_str(), word.parse()) {
            ("off" | "null", _) | (_, Ok(0)) => Smoothing::Flat,
            ("on", _) => Smoothing::Group(1),
            (_, Ok(group)) => Smoothing::Group(group),
            _ => return self.fault("`s` needs a whole number or `off`, so this line is left out"),
        };
    }

    fn start_part(&mut self, material: Name) {
        let ended = std::mem::replace(&mut self.part, Part { material, elements: Vec::new() });
        if !ended.elements.is_empty() {
            self.obj.parts.push(ended);
        }
    }

    /// `v`, `v/vt`, `v//vn` or `v/vt/vn`. A negative index counts back from the last so far.
    fn corner(&self, word: &str) -> Option<Corner> {
        let mut fields = word.as_bytes().split(|&byte| byte == b'/');
        let mut index = |count: usize| match fields.next().unwrap_or_default() {
            [] => Some(NONE),
            [b'-', digits @ ..] => {
                Some((count as u32).checked_sub(whole(digits)?).filter(|&at| at < count as u32).unwrap_or(INVALID))
            }
            [b'+', digits @ ..] | digits => Some(whole(digits)?.checked_sub(1).unwrap_or(INVALID)),
        };
        let position = index(self.obj.positions.len())?;
        Some(Corner { position, uv: index(self.obj.uvs.len())?, normal: index(self.obj.normals.len())? })
    }

    fn element(&mut self, topology: Topology, text: &str) -> Result<(), String> {
        self.has_elements = true;
        let start = self.obj.corners.len();
        let mut is_sound = true;
        for word in words(text) {
            let corner = self.corner(word);
            is_sound &= corner.is_some();
            self.obj.corners.extend(corner);
        }
        let count = (self.obj.corners.len() - start + 1).saturating_sub(topology.corners());
        if !is_sound || count == 0 {
            self.obj.corners.truncate(start);
            let fault =
                if is_sound { "this has too few corners" } else { "a corner must be v, v/vt, v//vn or v/vt/vn" };
            self.fault(&format!("{fault}, so the line is left out"));
            return Ok(());
        }
        self.count += count;
        let corners = start as u32..self.obj.corners.len() as u32;
        self.part.elements.push(Element { topology, corners, smoothing: self.smoothing, line: self.line });
        limits::check_triangles(self.count)
    }

    /// Indices are checked last, since some exporters write faces before their vertices.
    fn finish(mut self) -> Result<Obj, String> {
        if !self.has_elements {
            self.add_point_cloud()?;
        }
        self.start_part(Name::default());
        let Self { mut obj, faults, smoothing, .. } = self;
        for part in &mut obj.parts {
            part.elements.retain_mut(|element| {
                if element.smoothing == Smoothing::Unstated && smoothing != Smoothing::Unstated {
                    element.smoothing = Smoothing::Flat;
                }
                let corners = &mut obj.corners[element.corners.start as usize..element.corners.end as usize];
                let mut is_whole = true;
                for corner in corners.iter_mut() {
                    is_whole &= keep_if(&mut corner.uv, &obj.uvs, |uv| !uv[0].is_nan());
                    is_whole &=
                        keep_if(&mut corner.normal, &obj.normals, |normal| !normal[0].is_nan() && *normal != [0.0; 3]);
                }
                if !is_whole {
                    faults.add(
                        element.line,
                        "this names a `vt` or `vn` that the file does not have, and goes without it",
                    );
                }
                let position = |corner: &Corner| obj.positions.get(corner.position as usize);
                if corners.iter().any(|corner| position(corner).is_none()) {
                    faults.add(element.line, "this names a vertex that the file does not have, so it is left out");
                }
                corners.iter().all(|corner| position(corner).is_some_and(|position| !position[0].is_nan()))
            });
        }
        scale_colors(&mut obj.colors);
        if !obj.colors.is_empty() {
            obj.colors.resize(obj.positions.len(), [1.0; 4]);
        }
        Ok(obj)
    }

    /// Scanners write vertices alone, perhaps with a normal for each.
    fn add_point_cloud(&mut self) -> Result<(), String> {
        let obj = &mut self.obj;
        limits::check_triangles(obj.positions.len())?;
        let has_normals = obj.normals.len() == obj.positions.len();
        let readable = (0..obj.positions.len() as u32).filter(|&at| !obj.positions[at as usize][0].is_nan());
        obj.corners =
            readable.map(|at| Corner { position: at, uv: NONE, normal: if has_normals { at } else { NONE } }).collect();
        let corners = 0..obj.corners.len() as u32;
        self.part.elements.push(Element { topology: Topology::Points, corners, smoothing: Smoothing::Flat, line: 1 });
        Ok(())
    }
}

/// Digits alone. A number that is too large becomes one that no index has.
fn whole(digits: &[u8]) -> Option<u32> {
    let append = |sum: u32, digit: &u8| {
        digit.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add(u32::from(digit - b'0')))
    };
    digits.iter().try_fold(0, append)
}

/// Drops an index unless it leads to a usable value. Gives false if it leads past the list.
fn keep_if<T>(index: &mut u32, list: &[T], is_usable: impl Fn(&T) -> bool) -> bool {
    let found = list.get(*index as usize);
    let is_sound = found.is_some() || *index == NONE;
    if !found.is_some_and(is_usable) {
        *index = NONE;
    }
    is_sound
}

/// Some scanners count colours up to 255.
fn scale_colors(colors: &mut [[f32; 4]]) {
    let channels = || colors.as_flattened().iter();
    if channels().all(|&channel| channel.fract() == 0.0 && (0.0..=255.0).contains(&channel))
        && channels().any(|&channel| channel > 1.0)
    {
        // A colour or an alpha of exactly 1 is one that was left out.
        for color in colors.iter_mut().filter(|color| **color != [1.0; 4]) {
            let stated = if color[3] == 1.0 { 3 } else { 4 };
            color[..stated].iter_mut().for_each(|channel| *channel /= 255.0);
        }
    }
}
