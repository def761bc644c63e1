//! The code that reads a network's grid. `docs/formats.md` describes what it computes.

use super::atlas::{Atlas, PORTABLE_SIDE, Tile};
use super::code::{Block, Expr, Function, Program, Type, call};
use super::quantized::Part;
use super::storage::{self, Contents, Medium};
use crate::nn::{Level, Model};

const TEXEL: Type = Type::Float(4);
const VEC2: Type = Type::Float(2);
const VEC3: Type = Type::Float(3);
const UVEC3: Type = Type::Uint(3);

#[derive(Clone, Copy)]
enum Place {
    /// The index of its first entry.
    List(u32),
    /// The number of its tile.
    Tile(usize),
}

pub struct Grid {
    parts: Vec<(Part, Place)>,
}

fn extent(level: &Level) -> [u32; 3] {
    [level.cells, level.height, level.depth].map(|cells| cells + 1)
}

impl Grid {
    /// Puts the entries into `contents`. The parts that `is_filtered` marks are laid out for the texture unit.
    pub fn new(
        model: &Model,
        weights: &[f32],
        parts: Vec<Part>,
        is_filtered: &[bool],
        contents: &mut Contents,
    ) -> Self {
        let place = |(part, &is_filtered): (Part, &bool)| {
            let texels = part.texels(model, weights);
            let extent = extent(&part.level);
            if !is_filtered || Tile::size(extent).iter().any(|&side| side > PORTABLE_SIDE) {
                return (part, Place::List(contents.add_to_list(texels)));
            }
            contents.tiles.push(Tile { extent, texels });
            (part, Place::Tile(contents.tiles.len() - 1))
        };
        Self { parts: parts.into_iter().zip(is_filtered).map(place).collect() }
    }

    /// Defines the functions that `read` calls. Those of the storage must come first.
    pub fn define_helpers(&self, program: &mut Program) {
        if self.parts.iter().any(|(_, place)| matches!(place, Place::List(_))) {
            program.functions.push(interpolation(program));
        }
        if self.parts.iter().any(|(part, place)| matches!(place, Place::Tile(_)) && part.level.depth > 0) {
            program.functions.push(volume(program));
        }
    }

    /// Gives every feature of the grid, in order. `inputs` are the network's.
    pub fn read(
        &self,
        program: &Program,
        body: &mut Block,
        inputs: &[Expr],
        medium: Medium,
        atlas: Option<&Atlas>,
    ) -> Vec<Expr> {
        let points = self.points(body, inputs);
        let texels = match atlas {
            Some(atlas) if medium == Medium::Texture => self.read_texture(program, body, &points, atlas),
            _ => self.read_table(program, body, &points),
        };
        let mut features = Vec::new();
        for (n, ((part, _), texel)) in self.parts.iter().zip(texels).enumerate() {
            let count = part.features.len();
            let values = body.define(&format!("grid{n}"), Type::Float(count), part.coding.decode(&texel, count));
            features.extend((0..count).map(|component| values.component(component)));
        }
        features
    }

    /// For each part, its inputs as a `vec3` from 0 to 1.
    fn points(&self, body: &mut Block, inputs: &[Expr]) -> Vec<Expr> {
        let mut known = std::collections::HashMap::new();
        let point = |(part, _): &(Part, Place)| {
            let Level { first_input: first, depth, .. } = part.level;
            let name = format!("point{}", known.len());
            let define = || {
                let third = if depth == 0 { 0.0.into() } else { inputs[first + 2].clone() };
                let signed = Expr::gather(&[inputs[first].clone(), inputs[first + 1].clone(), third]);
                body.define(&name, VEC3, call("clamp", [signed * 0.5 + 0.5, VEC3.of(0.0), VEC3.of(1.0)]))
            };
            known.entry((first, depth == 0)).or_insert_with(define).clone()
        };
        self.parts.iter().map(point).collect()
    }

    fn read_texture(&self, program: &Program, body: &mut Block, points: &[Expr], atlas: &Atlas) -> Vec<Expr> {
        let mut texels = Vec::new();
        for ((part, place), point) in self.parts.iter().zip(points) {
            let level = &part.level;
            let cells = [level.cells, level.height, level.depth].map(|cells| cells as f32);
            let texel = match *place {
                Place::List(first) => call(&program.global("level"), [point.clone(), shape(level), first.into()]),
                Place::Tile(tile) => {
                    let corner = atlas.corners[tile].map(|side| side as f32);
                    if level.depth == 0 {
                        call(&program.global("filtered"), [point.first(2).scaled(&cells[..2], &corner)])
                    } else {
                        let columns = Tile::columns(extent(level)) as f32;
                        let arguments = [point.clone(), Expr::floats(&cells), Expr::floats(&corner), columns.into()];
                        call(&program.global("volume"), arguments)
                    }
                }
            };
            texels.push(body.define(&format!("texel{}", texels.len()), TEXEL, texel));
        }
        texels
    }

    /// A compiler copies the table into each place that reads it, so one loop reads all parts.
    fn read_table(&self, program: &Program, body: &mut Block, points: &[Expr]) -> Vec<Expr> {
        let declare = |n: usize| body.variable(&format!("texel{n}"), TEXEL, TEXEL.of(0.0));
        let texels: Vec<Expr> = (0..self.parts.len()).map(declare).collect();
        if texels.is_empty() {
            return texels;
        }
        let shapes: Vec<Expr> = self.parts.iter().map(|(part, _)| shape(&part.level)).collect();
        let first =
            |(_, place): &(Part, Place)| if let Place::List(first) = place { Some(Expr::Uint(*first)) } else { None };
        let firsts: Vec<Expr> = self.parts.iter().filter_map(first).collect();
        body.repeat("part", (texels.len() as u32).into(), true, |body, part| {
            let arguments = [points, &shapes, &firsts].map(|values| storage::choose(part, 0, values));
            let texel = body.define("texel", TEXEL, call(&program.global("level"), arguments));
            for (n, kept) in (0..).zip(&texels) {
                body.assign(kept, part.with("==", Expr::Uint(n)).select(texel.clone(), kept.clone()));
            }
        });
        texels
    }
}

/// The cells along each axis, and then the entries if the level is hashed, or else 0.
fn shape(level: &Level) -> Expr {
    Expr::uints(&[level.cells, level.height, level.depth, if level.hashed { level.entries } else { 0 }])
}

/// `level(point, shape, first)`: interpolates the entries around a point, which start at `first` in the list.
fn interpolation(program: &Program) -> Function {
    let mut function = Function::new(program.global("level"), Some(TEXEL));
    let point = function.parameter("point0", VEC3);
    let shape = function.parameter("shape", Type::Uint(4));
    let first = function.parameter("first", Type::Uint(1));
    let [width, height, depth, entries] = [0, 1, 2, 3].map(|component| shape.component(component));
    let body = &mut function.body;
    let scaled = body.define("scaled", VEC3, point * VEC3.of(shape.first(3)));
    let last_cell = call("max", [shape.first(3), UVEC3.of(1)]) - 1;
    let cell = body.define("cell", UVEC3, call("min", [UVEC3.of(&scaled), last_cell]));
    let along = body.define("along", VEC3, scaled - VEC3.of(&cell));
    let sum = body.variable("sum", TEXEL, TEXEL.of(0.0));
    let corners = depth.with("==", 0).select(4.into(), 8.into());
    body.repeat("corner", corners, !program.has_texture, |body, corner| {
        let side = body.define("side", UVEC3, (UVEC3.of(corner) >> Expr::uints(&[0, 1, 2])) & UVEC3.of(1));
        let at = body.define("at", UVEC3, cell + &side);
        let [x, y, z] = [0, 1, 2].map(|axis| at.component(axis));
        let hash = &x ^ (&y * 2_654_435_761) ^ (&z * 805_459_861);
        let hashed = hash % call("max", [entries.clone(), 1.into()]);
        let dense = x + (width + 1) * (y + (height + 1) * z);
        let index = body.define("index", Type::Uint(1), entries.with("==", 0).select(dense, hashed));
        let shares = body.define("shares", VEC3, call("mix", [Expr::Float(1.0) - &along, along, VEC3.of(side)]));
        let share = shares.component(0) * shares.component(1) * shares.component(2);
        body.assign(&sum, &sum + share * storage::entry(program, first + index));
    });
    function.returning(sum)
}

/// `volume(point, cells, corner, columns)`: filters two slices of a tile, and mixes them.
fn volume(program: &Program) -> Function {
    let mut function = Function::new(program.global("volume"), Some(TEXEL));
    let point = function.parameter("point0", VEC3);
    let cells = function.parameter("cells", VEC3);
    let corner = function.parameter("corner", VEC2);
    let columns = function.parameter("columns", Type::Float(1));
    let body = &mut function.body;
    let scaled = body.define("scaled", VEC3, point * &cells);
    let lower = call("min", [call("floor", [scaled.component(2)]), cells.component(2) - 1.0]);
    let slices = body.define("slices", VEC2, lower + Expr::floats(&[0.0, 1.0]));
    let rows = body.define("rows", VEC2, call("floor", [(&slices + 0.5) / &columns]));
    let across = body.define("across", VEC2, &slices - &rows * columns);
    let [lower, upper] = [0, 1].map(|n| {
        let start = Expr::gather(&[across.component(n), rows.component(n)]) * (cells.first(2) + 1.0);
        call(&program.global("filtered"), [&corner + start + scaled.first(2)])
    });
    function.returning(call("mix", [lower, upper, scaled.component(2) - slices.component(0)]))
}
