//! Spells a program in one language.

use super::Language::{self, Glsl, Hlsl, Wgsl};
use super::{Block, Expr, Function, Passing, Program, Slot, Statement, Type};

/// Bevy and most engines keep group 0 for themselves.
const WGSL_SLOT: Slot = Slot { set: 1, binding: 0 };

/// How tightly an expression holds together. The languages disagree about bit operators, which so always get brackets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Choice,
    Relation,
    Sum,
    Product,
    Unary,
    Atom,
}

pub struct Printer<'a> {
    pub program: &'a Program,
    pub language: Language,
    /// Without one, GLSL and HLSL leave the binding to the compiler.
    pub slot: Option<Slot>,
}

impl Printer<'_> {
    pub fn program(&self) -> String {
        let mut parts = vec![self.half_macros(), self.texture()];
        if let Some((name, words)) = &self.program.table {
            parts.push(self.table(name, words));
        }
        parts.extend(self.program.functions.iter().map(|function| self.function(function)));
        parts.retain(|part| !part.is_empty());
        parts.join("\n")
    }

    pub fn wgsl_slot(&self) -> Slot {
        self.slot.unwrap_or(WGSL_SLOT)
    }

    /// GLSL has real halves only with Vulkan. Elsewhere `mediump` asks for them.
    fn half_macros(&self) -> String {
        if !self.program.has_halves || self.language != Glsl {
            return String::new();
        }
        let macros = |types: [&str; 4], qualifier: &str| {
            let mut lines = format!("#define {}{qualifier}\n", self.program.global("mediump"));
            for (components, ty) in (1..).zip(types) {
                lines += &format!("#define {} {ty}\n", self.ty(Type::Half(components)));
            }
            lines
        };
        format!(
            "#ifdef VULKAN\n#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require\n{}#else\n{}#endif\n",
            macros(["float16_t", "f16vec2", "f16vec3", "f16vec4"], ""),
            macros(["float", "vec2", "vec3", "vec4"], " mediump"),
        )
    }

    fn texture(&self) -> String {
        let texture = self.program.texture();
        let sampler = self.program.sampler();
        match (self.language, self.slot) {
            _ if !self.program.has_texture => String::new(),
            (Glsl, None) => format!("uniform highp sampler2D {texture};\n"),
            (Glsl, Some(Slot { set, binding })) => {
                format!("layout(set = {set}, binding = {binding}) uniform highp sampler2D {texture};\n")
            }
            (Hlsl, None) => format!("Texture2D<float4> {texture};\nSamplerState {sampler};\n"),
            (Hlsl, Some(Slot { set, binding })) => format!(
                "Texture2D<float4> {texture} : register(t{binding}, space{set});\n\
                 SamplerState {sampler} : register(s{}, space{set});\n",
                binding + 1
            ),
            (Wgsl, _) => {
                let Slot { set, binding } = self.wgsl_slot();
                format!(
                    "@group({set}) @binding({binding}) var {texture}: texture_2d<f32>;\n\
                     @group({set}) @binding({}) var {sampler}: sampler;\n",
                    binding + 1
                )
            }
        }
    }

    fn table(&self, name: &str, words: &[u32]) -> String {
        let len = words.len();
        let row = |row: &[u32]| row.iter().map(|word| format!("{word}u")).collect::<Vec<_>>().join(", ");
        let rows = words.chunks(8).map(row).collect::<Vec<_>>().join(",\n    ");
        match self.language {
            Glsl => format!("const uint {name}[{len}] = uint[{len}](\n    {rows});\n"),
            Hlsl => format!("static const uint {name}[{len}] = {{\n    {rows}}};\n"),
            Wgsl => format!("const {name} = array<u32, {len}>(\n    {rows});\n"),
        }
    }

    pub fn declaration(&self, function: &Function) -> String {
        let parameter = |(passing, ty, name): &(Passing, Type, String)| {
            let ty = self.ty(*ty);
            match (self.language, passing) {
                (Wgsl, Passing::In) => format!("{name}: {ty}"),
                (Wgsl, _) => format!("{name}: ptr<function, {ty}>"),
                (_, Passing::In) => format!("{ty} {name}"),
                (_, Passing::Out) => format!("out {ty} {name}"),
                (_, Passing::InOut) => format!("inout {ty} {name}"),
            }
        };
        let parameters = function.parameters.iter().map(parameter).collect::<Vec<_>>().join(", ");
        let name = &function.name;
        match (self.language, function.returns.map(|ty| self.ty(ty))) {
            (Wgsl, Some(ty)) => format!("fn {name}({parameters}) -> {ty}"),
            (Wgsl, None) => format!("fn {name}({parameters})"),
            (_, ty) => format!("{} {name}({parameters})", ty.as_deref().unwrap_or("void")),
        }
    }

    pub fn function(&self, function: &Function) -> String {
        format!("{} {{\n{}}}\n", self.declaration(function), self.block(&function.body, 1))
    }

    fn ty(&self, ty: Type) -> String {
        let count = ty.components();
        let suffix = if count == 1 { String::new() } else { count.to_string() };
        match (self.language, ty) {
            (Glsl, Type::Float(1)) => "float".into(),
            (Glsl, Type::Uint(1)) => "uint".into(),
            (Glsl, Type::Float(_)) => format!("vec{count}"),
            (Glsl, Type::Uint(_)) => format!("uvec{count}"),
            (Glsl, Type::Half(_)) => self.program.global(&format!("half{suffix}")),
            (Hlsl, Type::Float(_)) => format!("float{suffix}"),
            (Hlsl, Type::Uint(_)) => format!("uint{suffix}"),
            (Hlsl, Type::Half(_)) => format!("min16float{suffix}"),
            (Wgsl, Type::Float(1)) => "f32".into(),
            (Wgsl, Type::Uint(1)) => "u32".into(),
            (Wgsl, Type::Half(1)) => "f16".into(),
            (Wgsl, Type::Float(_)) => format!("vec{count}f"),
            (Wgsl, Type::Uint(_)) => format!("vec{count}u"),
            (Wgsl, Type::Half(_)) => format!("vec{count}h"),
        }
    }

    pub fn block(&self, block: &Block, depth: usize) -> String {
        block.0.iter().map(|statement| self.statement(statement, depth)).collect()
    }

    fn statement(&self, statement: &Statement, depth: usize) -> String {
        // The branches of a table go many levels deep, and their spaces would be most of the file.
        let indent = "    ".repeat(depth.min(4));
        let braced = |block: &Block| format!("{{\n{}{indent}}}", self.block(block, depth + 1));
        let text = match statement {
            Statement::Declare { name, ty, value, is_mutable } => {
                let start = match (self.language, ty) {
                    (Wgsl, _) => (if *is_mutable { "var" } else { "let" }).into(),
                    (Glsl, Type::Half(_)) => format!("{} {}", self.program.global("mediump"), self.ty(*ty)),
                    _ => self.ty(*ty),
                };
                format!("{start} {name} = {};", self.expr(value))
            }
            Statement::Array(name, len) if self.language == Wgsl => format!("var {name}: array<vec4f, {len}>;"),
            Statement::Array(name, len) => format!("{} {name}[{len}];", self.ty(Type::Float(4))),
            Statement::Assign(place, Expr::Binary(operator, left, right)) if **left == *place => {
                format!("{} {operator}= {};", self.expr(place), self.expr(right))
            }
            Statement::Assign(place, value) => format!("{} = {};", self.expr(place), self.expr(value)),
            Statement::Call(call) => format!("{};", self.expr(call)),
            Statement::Return(value) => format!("return {};", self.expr(value)),
            Statement::If(condition, yes, no) if no.0.is_empty() => {
                format!("if ({}) {}", self.expr(condition), braced(yes))
            }
            Statement::If(condition, yes, no) => {
                format!("if ({}) {} else {}", self.expr(condition), braced(yes), braced(no))
            }
            Statement::IfDefined(..) if self.language == Wgsl => return String::new(),
            Statement::IfDefined(name, body) => return format!("#ifdef {name}\n{}#endif\n", self.block(body, depth)),
            Statement::Loop { index, count, is_large, body } => {
                let hint = if *is_large && self.language == Hlsl { "[loop] " } else { "" };
                let ty = if self.language == Wgsl { "var" } else { "uint" };
                let count = self.operand(count, Precedence::Sum);
                format!("{hint}for ({ty} {index} = 0u; {index} < {count}; {index}++) {}", braced(body))
            }
        };
        format!("{indent}{text}\n")
    }

    pub fn expr(&self, expr: &Expr) -> String {
        self.spell(expr).0
    }

    /// In brackets, unless it holds together at least as tightly as `least`.
    fn operand(&self, expr: &Expr, least: Precedence) -> String {
        let (text, precedence) = self.spell(expr);
        if precedence < least { format!("({text})") } else { text }
    }

    fn list(&self, items: &[Expr]) -> String {
        items.iter().map(|item| self.expr(item)).collect::<Vec<_>>().join(", ")
    }

    fn spell(&self, expr: &Expr) -> (String, Precedence) {
        let atom = match (expr, self.language) {
            (Expr::Binary(operator, left, right), _) => return self.binary(operator, left, right),
            (Expr::Product(columns, vector), _) => return self.product(columns, vector),
            (Expr::Negate(value), _) => {
                return (format!("-{}", self.operand(value, Precedence::Atom)), Precedence::Unary);
            }
            // A constructor of HLSL takes every component, and a cast does the rest.
            (Expr::Construct(ty, items), Hlsl) if items.len() == 1 => {
                return (format!("({}){}", self.ty(*ty), self.operand(&items[0], Precedence::Atom)), Precedence::Unary);
            }
            (Expr::Out(name), Wgsl) => return (format!("*{name}"), Precedence::Choice),
            (Expr::Select(parts), Glsl | Hlsl) => {
                let [condition, yes, no] = parts.each_ref().map(|part| self.operand(part, Precedence::Relation));
                return (format!("{condition} ? {yes} : {no}"), Precedence::Choice);
            }
            (Expr::Select(parts), Wgsl) => {
                let [condition, yes, no] = parts.each_ref().map(|part| self.expr(part));
                format!("select({no}, {yes}, {condition})")
            }
            (Expr::Float(value), _) => format!("{value:?}"),
            (Expr::Uint(value), _) => format!("{value}u"),
            (Expr::Whole(value), _) => value.to_string(),
            (Expr::Reference(name), Wgsl) => format!("&{name}"),
            (Expr::Variable(name, _) | Expr::Out(name) | Expr::Reference(name), _) => name.clone(),
            (Expr::Construct(ty, items), _) => format!("{}({})", self.ty(*ty), self.list(items)),
            (Expr::Call(name, arguments), _) => format!("{}({})", self.function_name(name), self.list(arguments)),
            (Expr::Swizzle(vector, letters), _) => format!("{}.{letters}", self.operand(vector, Precedence::Atom)),
            (Expr::Index(array, index), _) => format!("{array}[{}]", self.expr(index)),
            (Expr::Sample(place), _) => self.sample(&self.expr(place)),
            (Expr::Fetch(texel), _) => self.fetch(&self.expr(texel)),
        };
        let precedence = if atom.starts_with('-') { Precedence::Unary } else { Precedence::Atom };
        (atom, precedence)
    }

    fn function_name<'n>(&self, name: &'n str) -> &'n str {
        match (self.language, name) {
            _ if name == self.program.name => name,
            (Hlsl, "mix") => "lerp",
            (Hlsl, "fract") => "frac",
            (Hlsl, "inversesqrt") => "rsqrt",
            (Wgsl, "inversesqrt") => "inverseSqrt",
            _ => name,
        }
    }

    fn binary(&self, operator: &str, left: &Expr, right: &Expr) -> (String, Precedence) {
        use Precedence::{Product, Relation, Sum, Unary};
        let [own, least_left, least_right] = match (operator, right) {
            ("+", Expr::Float(value)) if *value < 0.0 => return self.binary("-", left, &Expr::Float(-value)),
            ("-", Expr::Float(value)) if *value < 0.0 => return self.binary("+", left, &Expr::Float(-value)),
            ("+" | "-", _) => [Sum, Sum, Product],
            ("*" | "/" | "%", _) => [Product, Product, Unary],
            ("<" | ">" | "==", _) => [Relation, Sum, Sum],
            _ => [Relation, Unary, Unary],
        };
        (format!("{} {operator} {}", self.operand(left, least_left), self.operand(right, least_right)), own)
    }

    fn product(&self, columns: &[Vec<i32>], vector: &Expr) -> (String, Precedence) {
        let count = columns.len();
        let rows = columns[0].len();
        let entries: Vec<Expr> = columns.iter().flatten().copied().map(Expr::Whole).collect();
        // No language has a matrix with one row or column.
        match (count, rows) {
            (1, _) => return self.binary("*", &Expr::Construct(Type::Float(rows), entries), vector),
            (_, 1) => {
                return self.spell(&super::call("dot", [Expr::Construct(Type::Float(count), entries), vector.clone()]));
            }
            _ => {}
        }
        let entries = self.list(&entries);
        let vector = self.operand(vector, Precedence::Unary);
        match self.language {
            Glsl if count == rows => (format!("mat{count}({entries}) * {vector}"), Precedence::Product),
            Glsl => (format!("mat{count}x{rows}({entries}) * {vector}"), Precedence::Product),
            Hlsl => (format!("mul({vector}, float{count}x{rows}({entries}))"), Precedence::Atom),
            Wgsl => (format!("mat{count}x{rows}f({entries}) * {vector}"), Precedence::Product),
        }
    }

    fn sample(&self, place: &str) -> String {
        let texture = self.program.texture();
        let sampler = self.program.sampler();
        match self.language {
            Glsl => format!("textureLod({texture}, {place}, 0.0)"),
            Hlsl => format!("{texture}.SampleLevel({sampler}, {place}, 0.0)"),
            Wgsl => format!("textureSampleLevel({texture}, {sampler}, {place}, 0.0)"),
        }
    }

    fn fetch(&self, texel: &str) -> String {
        let texture = self.program.texture();
        match self.language {
            Glsl => format!("texelFetch({texture}, ivec2({texel}), 0)"),
            Hlsl => format!("{texture}.Load(int3({texel}, 0))"),
            Wgsl => format!("textureLoad({texture}, {texel}, 0)"),
        }
    }
}
