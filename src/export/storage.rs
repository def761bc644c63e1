//! Where an export keeps the weights that are looked up, a texture or a table in the code, and how it reads them.

use super::atlas::{Atlas, Tile};
use super::code::{Block, Expr, Function, Program, Statement, Type, call};
use crate::plan::Size;

const TEXEL: Type = Type::Float(4);
/// A branch of a table ends in this many `uvec4`s, which selects tell apart.
const LEAF_VECTORS: usize = 4;
const LEAF_WORDS: usize = 4 * LEAF_VECTORS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Texture,
    /// A tree of branches. Lavapipe takes minutes over a constant array with a varying index, and seconds over this.
    Branches,
    /// A constant array, for a table too large to compile quickly in any form.
    Array,
}

/// Texels that are yet to be laid out.
#[derive(Default)]
pub struct Contents {
    pub list: Vec<[u8; 4]>,
    pub tiles: Vec<Tile>,
}

impl Contents {
    /// Gives the index of the first.
    pub fn add_to_list(&mut self, texels: impl IntoIterator<Item = [u8; 4]>) -> u32 {
        let first = self.list.len() as u32;
        self.list.extend(texels);
        first
    }

    /// Defines `entry(index)` for the list and `filtered(place)` for the tiles, as far as there are any.
    pub fn into_texture(self, program: &mut Program) -> Option<Atlas> {
        if self.list.is_empty() && self.tiles.is_empty() {
            return None;
        }
        let atlas = Atlas::new(&self.list, &self.tiles);
        program.has_texture = true;
        if !self.list.is_empty() {
            program.functions.push(fetch(program, atlas.size));
        }
        if !self.tiles.is_empty() {
            program.functions.push(filtered(program, atlas.size));
        }
        Some(atlas)
    }

    /// Defines `entry(index)` on constants. An entry keeps `entry_bits` bits, of channels that have `channel_bits`.
    pub fn into_table(self, program: &mut Program, medium: Medium, entry_bits: u32, channel_bits: u32) {
        let packed = |texel: &[u8; 4]| {
            let channels = (0..entry_bits).step_by(channel_bits as usize).zip(texel);
            channels.map(|(shift, &channel)| u32::from(channel >> (8 - channel_bits)) << shift).sum::<u32>()
        };
        let word = |texels: &[[u8; 4]]| texels.iter().zip([0, 16]).map(|(texel, shift)| packed(texel) << shift).sum();
        let words: Vec<u32> = self.list.chunks(32 / entry_bits as usize).map(word).collect();

        let mut function = Function::new(program.global("entry"), Some(TEXEL));
        let index = function.parameter("index", Type::Uint(1));
        let body = &mut function.body;
        let at = body.define("at", Type::Uint(1), if entry_bits == 16 { &index >> 1 } else { index.clone() });
        let mut word = if medium == Medium::Array {
            program.table = Some((program.global("table"), words));
            Expr::Index(program.global("table"), at.into())
        } else {
            word_from_branches(body, &words, &at)
        };
        if entry_bits == 16 {
            word = word >> ((&index & 1) * 16);
        }
        let mask = (1 << channel_bits) - 1;
        let shifted = Type::Uint(4).of(word) >> Expr::uints(&[0, 1, 2, 3].map(|channel| channel * channel_bits));
        program.functions.push(function.returning(TEXEL.of(shifted & Type::Uint(4).of(mask)) / mask as f32));
    }
}

/// The macro by which a user says that the image's first row is the texture's last.
pub fn flip_macro(program: &Program) -> String {
    program.global("FLIPPED")
}

fn flip(program: &Program, place: &Expr, last_row: Expr) -> Statement {
    let y = place.component(1);
    Statement::IfDefined(flip_macro(program), Block::of(Statement::Assign(y.clone(), last_row - y)))
}

fn fetch(program: &Program, [width, height]: Size) -> Function {
    let mut function = Function::new(program.global("entry"), Some(TEXEL));
    let index = function.parameter("index", Type::Uint(1));
    let place = Expr::Construct(Type::Uint(2), vec![&index % width, &index / width]);
    let texel = function.body.variable("texel", Type::Uint(2), place);
    function.body.push(flip(program, &texel, (height - 1).into()));
    function.returning(Expr::Fetch(texel.into()))
}

/// Its argument is in texels, with a texel's centre at whole numbers.
fn filtered(program: &Program, size: Size) -> Function {
    let mut function = Function::new(program.global("filtered"), Some(TEXEL));
    let place = function.parameter("place", Type::Float(2));
    let uv = function.body.variable("uv", Type::Float(2), (place + 0.5) / Expr::floats(&size.map(|side| side as f32)));
    function.body.push(flip(program, &uv, 1.0.into()));
    function.returning(Expr::Sample(uv.into()))
}

/// An expression for `words[at]`.
fn word_from_branches(body: &mut Block, words: &[u32], at: &Expr) -> Expr {
    let mut words = words.to_vec();
    words.resize(words.len().next_multiple_of(LEAF_WORDS), 0);
    let leaf = body.define("leaf", Type::Uint(1), at / LEAF_WORDS as u32);
    let within = body.define("within", Type::Uint(1), at / 4 % LEAF_VECTORS as u32);
    let four = body.variable("four", Type::Uint(4), Type::Uint(4).of(0));
    let leaves: Vec<Statement> = (words.chunks(LEAF_WORDS))
        .map(|words| {
            Statement::Assign(four.clone(), choose(&within, 0, &words.chunks(4).map(Expr::uints).collect::<Vec<_>>()))
        })
        .collect();
    body.push(branches(&leaf, 0, &leaves));
    let which = body.define("which", Type::Uint(1), at % 4);
    choose(&which, 0, &[0, 1, 2, 3].map(|component| four.component(component)))
}

/// Runs the statement at `index`, where the first has the number `first`.
fn branches(index: &Expr, first: usize, statements: &[Statement]) -> Statement {
    let (low, high) = statements.split_at(statements.len() / 2);
    if low.is_empty() {
        return high[0].clone();
    }
    let middle = first + low.len();
    let [low, high] = [branches(index, first, low), branches(index, middle, high)].map(Block::of);
    Statement::If(index.with("<", middle as u32), low, high)
}

/// The value at `index`, where the first has the number `first`.
pub fn choose(index: &Expr, first: usize, values: &[Expr]) -> Expr {
    let (low, high) = values.split_at(values.len() / 2);
    if low.is_empty() {
        return high[0].clone();
    }
    let middle = first + low.len();
    index.with("<", middle as u32).select(choose(index, first, low), choose(index, middle, high))
}

pub fn entry(program: &Program, index: Expr) -> Expr {
    call(&program.global("entry"), [index])
}
