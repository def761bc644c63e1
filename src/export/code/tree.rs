//! The small part of a shading language that GLSL, HLSL and WGSL share.
//!
//! It has the strictest rules of the three: nothing converts by itself, and only arithmetic mixes vectors with scalars.

const COMPONENTS: &str = "xyzw";

/// Each has 1 to 4 components.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Float(usize),
    Half(usize),
    Uint(usize),
}

impl Type {
    pub fn components(self) -> usize {
        match self {
            Self::Float(components) | Self::Half(components) | Self::Uint(components) => components,
        }
    }

    /// Converts `value`, or repeats it in each component.
    pub fn of(self, value: impl Into<Expr>) -> Expr {
        match value.into() {
            Expr::Float(value) if self == Self::Float(1) => Expr::Float(value),
            Expr::Variable(name, ty) if ty == self => Expr::Variable(name, ty),
            value => Expr::Construct(self, vec![value]),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Float(f32),
    Uint(u32),
    /// A float with no point, which only a constructor takes.
    Whole(i32),
    Variable(String, Type),
    /// A parameter that the function writes.
    Out(String),
    /// A variable, as the argument for such a parameter.
    Reference(String),
    Construct(Type, Vec<Expr>),
    /// A built-in function, by its name in GLSL, or one of the program's.
    Call(String, Vec<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
    Negate(Box<Expr>),
    Swizzle(Box<Expr>, String),
    /// An element of an array or a buffer.
    Index(String, Box<Expr>),
    /// The condition, the value where it holds, and the other.
    Select(Box<[Expr; 3]>),
    /// A matrix times a vector. The matrix has a column for each component of the vector.
    Product(Vec<Vec<i32>>, Box<Expr>),
    /// The program's texture, filtered, at coordinates from 0 to 1.
    Sample(Box<Expr>),
    /// One of its texels.
    Fetch(Box<Expr>),
}

pub fn call<const N: usize>(function: &str, arguments: [Expr; N]) -> Expr {
    Expr::Call(function.into(), arguments.into())
}

impl Expr {
    /// A `float` or a vector.
    pub fn floats(values: &[f32]) -> Self {
        let ty = Type::Float(values.len());
        match values {
            [first, rest @ ..] if rest.iter().all(|other| other == first) => ty.of(*first),
            _ => Self::Construct(ty, values.iter().copied().map(Self::Float).collect()),
        }
    }

    pub fn uints(values: &[u32]) -> Self {
        Self::Construct(Type::Uint(values.len()), values.iter().copied().map(Self::Uint).collect())
    }

    /// Scalars as one value. Neighbours from the same vector are taken together.
    pub fn gather(scalars: &[Self]) -> Self {
        let mut parts: Vec<Self> = Vec::new();
        for scalar in scalars {
            match (parts.last_mut(), scalar) {
                (Some(Self::Swizzle(last, taken)), Self::Swizzle(next, letter)) if last == next => *taken += letter,
                _ => parts.push(scalar.clone()),
            }
        }
        let whole = |part: Self| match part {
            Self::Swizzle(vector, letters) => vector.swizzle(&letters),
            other => other,
        };
        let mut parts: Vec<Self> = parts.into_iter().map(whole).collect();
        if parts.len() == 1 { parts.remove(0) } else { Self::Construct(Type::Float(scalars.len()), parts) }
    }

    pub fn swizzle(&self, letters: &str) -> Self {
        match self {
            Self::Variable(_, ty) if letters == &COMPONENTS[..ty.components()] => self.clone(),
            _ => Self::Swizzle(self.clone().into(), letters.into()),
        }
    }

    pub fn component(&self, index: usize) -> Self {
        self.swizzle(&COMPONENTS[index..=index])
    }

    pub fn first(&self, components: usize) -> Self {
        self.swizzle(&COMPONENTS[..components])
    }

    pub fn with(&self, operator: &'static str, other: impl Into<Self>) -> Self {
        Self::Binary(operator, self.clone().into(), other.into().into())
    }

    pub fn select(self, yes: Self, no: Self) -> Self {
        if yes == no { yes } else { Self::Select([self, yes, no].into()) }
    }

    /// `self * scale + offset`, without the parts that change nothing.
    pub fn scaled(self, scale: &[f32], offset: &[f32]) -> Self {
        let mut value = self;
        if scale.iter().any(|&scale| scale != 1.0) {
            value = value * Self::operand(scale);
        }
        if offset.iter().any(|&offset| offset != 0.0) {
            value = value + Self::operand(offset);
        }
        value
    }

    /// For arithmetic, where one number serves for all components.
    pub fn operand(values: &[f32]) -> Self {
        let is_uniform = values.iter().all(|value| *value == values[0]);
        Self::floats(if is_uniform { &values[..1] } else { values })
    }
}

impl From<f32> for Expr {
    fn from(value: f32) -> Self {
        Self::Float(value)
    }
}

impl From<u32> for Expr {
    fn from(value: u32) -> Self {
        Self::Uint(value)
    }
}

impl From<&Expr> for Expr {
    fn from(value: &Expr) -> Self {
        value.clone()
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $symbol:literal),+) => {$(
        impl<T: Into<Expr>> std::ops::$name<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                Expr::Binary($symbol, self.into(), other.into().into())
            }
        }

        impl<T: Into<Expr>> std::ops::$name<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.with($symbol, other)
            }
        }
    )+};
}
operators!(Add add "+", Sub sub "-", Mul mul "*", Div div "/", Rem rem "%", Shr shr ">>", BitAnd bitand "&", BitXor bitxor "^");

#[derive(Clone, Debug)]
pub enum Statement {
    Declare {
        name: String,
        ty: Type,
        value: Expr,
        is_mutable: bool,
    },
    /// Of `vec4`s, with this length.
    Array(String, usize),
    Assign(Expr, Expr),
    Call(Expr),
    Return(Expr),
    If(Expr, Block, Block),
    /// Its body is a block for the preprocessor. WGSL has none, and leaves it out.
    IfDefined(String, Block),
    Loop {
        index: String,
        count: Expr,
        /// Whether the body is too large to unroll.
        is_large: bool,
        body: Block,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Block(pub Vec<Statement>);

impl Block {
    pub fn of(statement: Statement) -> Self {
        Self(vec![statement])
    }

    pub fn push(&mut self, statement: Statement) {
        self.0.push(statement);
    }

    /// Names a value. A variable already has a name, so it is given back as it is.
    pub fn define(&mut self, name: &str, ty: Type, value: Expr) -> Expr {
        if matches!(value, Expr::Variable(..)) {
            return value;
        }
        self.push(Statement::Declare { name: name.into(), ty, value, is_mutable: false });
        Expr::Variable(name.into(), ty)
    }

    pub fn variable(&mut self, name: &str, ty: Type, value: Expr) -> Expr {
        self.push(Statement::Declare { name: name.into(), ty, value, is_mutable: true });
        Expr::Variable(name.into(), ty)
    }

    pub fn assign(&mut self, place: &Expr, value: Expr) {
        self.push(Statement::Assign(place.clone(), value));
    }

    /// `fill` gets the body, and the index, which counts from 0.
    pub fn repeat(&mut self, index: &str, count: Expr, is_large: bool, fill: impl FnOnce(&mut Self, &Expr)) {
        let mut body = Self::default();
        fill(&mut body, &Expr::Variable(index.into(), Type::Uint(1)));
        self.push(Statement::Loop { index: index.into(), count, is_large, body });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub returns: Option<Type>,
    pub parameters: Vec<(Passing, Type, String)>,
    pub body: Block,
}

impl Function {
    pub fn new(name: String, returns: Option<Type>) -> Self {
        Self { name, returns, parameters: Vec::new(), body: Block::default() }
    }

    pub fn parameter(&mut self, name: &str, ty: Type) -> Expr {
        self.parameters.push((Passing::In, ty, name.into()));
        Expr::Variable(name.into(), ty)
    }

    pub fn returning(mut self, value: Expr) -> Self {
        self.body.push(Statement::Return(value));
        self
    }
}

/// Every global name starts with the program's, so that two programs can share a shader.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    pub has_texture: bool,
    pub has_halves: bool,
    /// A constant array of `uint`s, with its name.
    pub table: Option<(String, Vec<u32>)>,
    /// Each comes before its callers.
    pub functions: Vec<Function>,
}

impl Program {
    pub fn global(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.name)
    }

    pub fn texture(&self) -> String {
        self.global("texture")
    }

    /// Unity makes a sampler from the words in its name.
    pub fn sampler(&self) -> String {
        self.global("linear_clamp_sampler")
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }
}
