//! An OBJ file's statements as lists of vertices and of elements. A bad line costs only what depends on it.

use std::ops::Range;

use super::statements::{Faults, statements, words};
use super::vertices::Vertices;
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

#[derive(Default)]
pub struct Obj {
    pub vertices: Vertices,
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
    /// Positions, coordinates and normals so far.
    listed: [usize; 3],
    /// Triangles, lines and points so far.
    count: usize,
    /// Whether any line has tried to draw something.
    has_elements: bool,
}

/// The vertices and the elements take about as long, so they are read side by side.
pub fn parse(text: &str, faults: &mut Faults) -> Result<Obj, String> {
    let mut parser = Parser {
        obj: Obj::default(),
        faults,
        line: 0,
        part: Part::default(),
        smoothing: Smoothing::Unstated,
        listed: [0; 3],
        count: 0,
        has_elements: false,
    };
    let (outcome, (vertices, vertex_faults)) = rayon::join(|| parser.read_all(text), || Vertices::read(text));
    outcome?;
    parser.obj.vertices = vertices;
    parser.faults.append(vertex_faults);
    parser.finish()
}

impl Parser<'_> {
    fn read_all(&mut self, text: &str) -> Result<(), String> {
        for statement in statements(text) {
            self.line = statement.line;
            let (keyword, rest) = statement.parts();
            if !self.read(keyword, rest)? && !self.read(&keyword.to_ascii_lowercase(), rest)? {
                self.fault(&format!("Pupil does not read the statement {}", quote(keyword)));
            }
        }
        Ok(())
    }

    fn fault(&mut self, message: &str) {
        self.faults.add(self.line, message);
    }

    /// Gives whether it knows the keyword.
    fn read(&mut self, keyword: &str, rest: &str) -> Result<bool, String> {
        match keyword {
            "v" => self.listed[0] += 1,
            "vt" => self.listed[1] += 1,
            "vn" => self.listed[2] += 1,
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
        let mut rest = word.as_bytes();
        let position = take_index(&mut rest, self.listed[0])?;
        let uv = take_index(&mut rest, self.listed[1])?;
        let normal = take_index(&mut rest, self.listed[2])?;
        Some(Corner { position, uv, normal })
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
                    is_whole &= keep_if(&mut corner.uv, &obj.vertices.uvs, |uv| !uv[0].is_nan());
                    is_whole &= keep_if(&mut corner.normal, &obj.vertices.normals, |normal| {
                        !normal[0].is_nan() && *normal != [0.0; 3]
                    });
                }
                if !is_whole {
                    faults.add(
                        element.line,
                        "this names a `vt` or `vn` that the file does not have, and goes without it",
                    );
                }
                let position = |corner: &Corner| obj.vertices.positions.get(corner.position as usize);
                if corners.iter().any(|corner| position(corner).is_none()) {
                    faults.add(element.line, "this names a vertex that the file does not have, so it is left out");
                }
                corners.iter().all(|corner| position(corner).is_some_and(|position| !position[0].is_nan()))
            });
        }
        Ok(obj)
    }

    /// Scanners write vertices alone, perhaps with a normal for each.
    fn add_point_cloud(&mut self) -> Result<(), String> {
        let obj = &mut self.obj;
        limits::check_triangles(obj.vertices.positions.len())?;
        let has_normals = obj.vertices.normals.len() == obj.vertices.positions.len();
        let readable =
            (0..obj.vertices.positions.len() as u32).filter(|&at| !obj.vertices.positions[at as usize][0].is_nan());
        obj.corners =
            readable.map(|at| Corner { position: at, uv: NONE, normal: if has_normals { at } else { NONE } }).collect();
        let corners = 0..obj.corners.len() as u32;
        self.part.elements.push(Element { topology: Topology::Points, corners, smoothing: Smoothing::Flat, line: 1 });
        Ok(())
    }
}

/// Takes an index into `count` values, and the slash after it, from the start of `rest`.
fn take_index(rest: &mut &[u8], count: usize) -> Option<u32> {
    let is_relative = rest.first() == Some(&b'-');
    if is_relative || rest.first() == Some(&b'+') {
        *rest = &rest[1..];
    }
    let mut number = None;
    while let Some(&byte) = rest.split_off_first().filter(|&&byte| byte != b'/') {
        let digit = char::from(byte).to_digit(10)?;
        // A number that is too large becomes one that no index has.
        number = Some((number.unwrap_or(0) * 10 + u64::from(digit)).min(INVALID.into()));
    }
    Some(match number {
        None if !is_relative => NONE,
        None | Some(0) => INVALID,
        Some(back) if is_relative => (count as u32).checked_sub(back as u32).unwrap_or(INVALID),
        Some(from_one) => from_one as u32 - 1,
    })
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
