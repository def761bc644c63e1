//! A source kernel's parameters with their names and types, from the debug information that NVRTC writes.
//!
//! The compiler has expanded macros, followed typedefs and laid out structs, which a reader of the text could not.

use std::error::Error;

use gimli::{
    Abbreviations, AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitHeader, UnitOffset, constants as dw,
};

use super::entry::Entry;
use super::ptx::Module;
use crate::plan::interface::{Member, Scalar, Type};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Die<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// A type that nests deeper than this is left unsupported.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CType {
    /// A number, a vector, a matrix, or an array of values.
    Value(Type),
    Struct(Vec<Field>),
    /// A pointer to `void` has no pointee.
    Pointer {
        is_const: bool,
        pointee: Option<Pointee>,
    },
    Texture,
    Surface,
    /// Something that a sketch cannot supply, by its description.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointee {
    pub bytes: usize,
    /// For a number or a vector.
    pub scalar: Option<Scalar>,
}

/// A parameter, or a field of a struct. A parameter's name may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub offset: usize,
    pub ty: CType,
}

impl CType {
    /// `None` if there is a pointer or a handle in it.
    pub fn as_value(&self) -> Option<Type> {
        let member =
            |field: &Field| Some(Member { name: field.name.clone(), offset: field.offset, ty: field.ty.as_value()? });
        match self {
            Self::Value(ty) => Some(ty.clone()),
            Self::Struct(fields) => fields.iter().map(member).collect::<Option<_>>().map(Type::Struct),
            _ => None,
        }
    }
}

pub fn of(debug_ptx: &str, entry: &Entry) -> Result<Vec<Field>, Box<dyn Error>> {
    let module = Module::parse(debug_ptx)?;
    let [info, abbreviations] = [".debug_info", ".debug_abbrev"].map(|name| module.section(name));
    // Only the assembler writes a table of lines, so this is less than gimli takes for a whole unit.
    let unit = gimli::DebugInfo::new(&info, LittleEndian).units().next()?.ok_or("it has no debug information")?;
    let abbreviations = unit.abbreviations(&gimli::DebugAbbrev::new(&abbreviations, LittleEndian))?;
    let reader = Reader { unit, abbreviations };
    let kernel = reader.find(&entry.symbol)?.ok_or("the kernel is not in its debug information")?;
    let declared = reader.children(&kernel, dw::DW_TAG_formal_parameter).unwrap_or_default();
    if declared.len() != entry.parameters.len() {
        return Err("the kernel has other parameters in a debug build".into());
    }
    let fields = declared.iter().zip(&entry.parameters).map(|(die, parameter)| Field {
        name: name_of(die),
        offset: parameter.offset,
        ty: reader.type_of(die, 0),
    });
    Ok(fields.collect())
}

struct Reader<'a> {
    unit: UnitHeader<Bytes<'a>>,
    abbreviations: Abbreviations,
}

impl<'a> Reader<'a> {
    fn find(&self, symbol: &str) -> gimli::Result<Option<Die<'a>>> {
        let mut entries = self.unit.entries(&self.abbreviations);
        while let Some(die) = entries.next_dfs()? {
            let mut names = [dw::DW_AT_MIPS_linkage_name, dw::DW_AT_linkage_name].into_iter();
            if die.tag() == dw::DW_TAG_subprogram && names.any(|which| text(die, which) == symbol) {
                return Ok(Some(die.clone()));
            }
        }
        Ok(None)
    }

    fn children(&self, parent: &Die<'a>, tag: DwTag) -> Option<Vec<Die<'a>>> {
        let mut tree = self.unit.entries_tree(&self.abbreviations, Some(parent.offset())).ok()?;
        let mut children = tree.root().ok()?.children();
        let mut found = Vec::new();
        while let Some(child) = children.next().ok()? {
            found.extend((child.entry().tag() == tag).then(|| child.entry().clone()));
        }
        Some(found)
    }

    /// The type that `die` refers to.
    fn inner(&self, die: &Die<'a>) -> Option<Die<'a>> {
        let offset: UnitOffset = match die.attr_value(dw::DW_AT_type)? {
            AttributeValue::UnitRef(offset) => offset,
            AttributeValue::DebugInfoRef(offset) => offset.to_unit_offset(&self.unit)?,
            _ => return None,
        };
        self.unit.entry(&self.abbreviations, offset).ok()
    }

    /// That type, then each that it is another name or a qualified form of.
    fn aliases(&self, die: &Die<'a>) -> Vec<Die<'a>> {
        let tags = [dw::DW_TAG_typedef, dw::DW_TAG_const_type, dw::DW_TAG_volatile_type, dw::DW_TAG_restrict_type];
        let next = |alias: &Die<'a>| self.inner(alias).filter(|_| tags.contains(&alias.tag()));
        std::iter::successors(self.inner(die), next).take(MAX_DEPTH).collect()
    }

    fn bytes_of(&self, die: &Die<'a>, depth: usize) -> Option<usize> {
        let ty = self.aliases(die).pop().filter(|_| depth < MAX_DEPTH)?;
        match ty.tag() {
            dw::DW_TAG_pointer_type => Some(8),
            dw::DW_TAG_array_type => {
                self.lengths(&ty)?.into_iter().try_fold(self.bytes_of(&ty, depth + 1)?, usize::checked_mul)
            }
            _ => number(&ty, dw::DW_AT_byte_size),
        }
    }

    fn lengths(&self, array: &Die<'a>) -> Option<Vec<usize>> {
        let length = |range: &Die<'a>| {
            number(range, dw::DW_AT_count).or(number(range, dw::DW_AT_upper_bound).map(|last| last + 1))
        };
        self.children(array, dw::DW_TAG_subrange_type)?.iter().map(length).collect()
    }

    fn type_of(&self, die: &Die<'a>, depth: usize) -> CType {
        let aliases = self.aliases(die);
        for alias in &aliases {
            match &*name_of(alias) {
                "cudaTextureObject_t" | "CUtexObject" => return CType::Texture,
                "cudaSurfaceObject_t" | "CUsurfObject" => return CType::Surface,
                "__half" => return CType::Value(Type::Scalar(Scalar::F16)),
                "__nv_bfloat16" => return CType::Unsupported("a bfloat16"),
                _ => {}
            }
        }
        let known = aliases.last().filter(|_| depth < MAX_DEPTH).and_then(|ty| match ty.tag() {
            dw::DW_TAG_base_type | dw::DW_TAG_enumeration_type => Some(CType::Value(Type::Scalar(scalar(ty)?))),
            dw::DW_TAG_pointer_type => Some(self.pointer(ty, depth)),
            dw::DW_TAG_array_type => self.array(ty, depth + 1),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type => self.fields(ty, depth + 1).map(simplified),
            dw::DW_TAG_union_type => Some(CType::Unsupported("a union")),
            _ => None,
        });
        known.unwrap_or(CType::Unsupported("of an unusual type"))
    }

    fn pointer(&self, pointer: &Die<'a>, depth: usize) -> CType {
        // Only a number or a vector is looked into, since a struct may point to itself.
        let scalar = || match self.type_of(pointer, depth.max(MAX_DEPTH - 3) + 1) {
            CType::Value(ty) => ty.scalar(),
            _ => None,
        };
        let is_const = self.aliases(pointer).iter().any(|alias| alias.tag() == dw::DW_TAG_const_type);
        let bytes = self.bytes_of(pointer, 0).filter(|&bytes| bytes > 0);
        CType::Pointer { is_const, pointee: bytes.map(|bytes| Pointee { bytes, scalar: scalar() }) }
    }

    fn array(&self, array: &Die<'a>, depth: usize) -> Option<CType> {
        let Some(mut ty) = self.type_of(array, depth).as_value() else {
            return Some(CType::Unsupported("an array of pointers or handles"));
        };
        let mut stride = self.bytes_of(array, 0)?;
        for len in self.lengths(array)?.into_iter().rev() {
            ty = as_matrix(Type::Array { element: Box::new(ty), len, stride });
            stride = stride.checked_mul(len)?;
        }
        Some(CType::Value(ty))
    }

    fn fields(&self, record: &Die<'a>, depth: usize) -> Option<Vec<Field>> {
        let mut fields = Vec::new();
        for member in self.children(record, dw::DW_TAG_member)? {
            // A static member has no place in the struct.
            let Some(offset) = self.offset(&member) else { continue };
            let name = name_of(&member);
            match self.type_of(&member, depth) {
                _ if member.attr(dw::DW_AT_bit_size).is_some() => {
                    fields.push(Field { name, offset, ty: CType::Unsupported("a bit field") });
                }
                // NVRTC writes a base class as a member with such a name.
                CType::Struct(inner) if name.starts_with("__b_") || name.is_empty() => {
                    fields.extend(inner.into_iter().map(|field| Field { offset: offset + field.offset, ..field }));
                }
                ty => fields.push(Field { name, offset, ty }),
            }
        }
        Some(fields)
    }

    fn offset(&self, member: &Die<'a>) -> Option<usize> {
        let location = member.attr_value(dw::DW_AT_data_member_location)?;
        let offset = location.udata_value().or_else(|| {
            match location.exprloc_value()?.operations(self.unit.encoding()).next().ok()?? {
                gimli::Operation::PlusConstant { value } => Some(value),
                _ => None,
            }
        });
        offset?.try_into().ok()
    }
}

fn text(die: &Die, which: DwAt) -> String {
    match die.attr_value(which) {
        Some(AttributeValue::String(text)) => text.to_string_lossy().into_owned(),
        _ => String::new(),
    }
}

fn name_of(die: &Die) -> String {
    text(die, dw::DW_AT_name)
}

fn number(die: &Die, which: DwAt) -> Option<usize> {
    die.attr_value(which)?.udata_value()?.try_into().ok()
}

/// An enum has no encoding, and counts as signed.
fn scalar(ty: &Die) -> Option<Scalar> {
    let encoding = match ty.attr_value(dw::DW_AT_encoding) {
        Some(AttributeValue::Encoding(encoding)) => encoding,
        _ => dw::DW_ATE_signed,
    };
    let is_signed = [dw::DW_ATE_signed, dw::DW_ATE_signed_char].contains(&encoding);
    Some(match (encoding == dw::DW_ATE_float, number(ty, dw::DW_AT_byte_size)?) {
        (true, 4) => Scalar::F32,
        (true, 8) => Scalar::F64,
        (false, 4) if is_signed => Scalar::I32,
        (false, 4) => Scalar::U32,
        (false, bytes @ (1 | 2 | 8)) => Scalar::Int(bytes as u8, is_signed),
        _ => return None,
    })
}

/// C has no matrices, so `float[16]`, `float[4][4]` and `float4[4]` all take one, column by column.
fn as_matrix(array: Type) -> Type {
    let holds_16_floats = array.scalar() == Some(Scalar::F32) && array.bytes() == 64;
    match array {
        Type::Array { len: 4 | 16, .. } if holds_16_floats => {
            Type::Matrix { scalar: Scalar::F32, columns: 4, rows: 4, stride: 16, row_major: false }
        }
        other => other,
    }
}

/// A struct of like numbers named x, y and so on is a vector, and one that wraps a matrix is that matrix.
fn simplified(fields: Vec<Field>) -> CType {
    match &fields[..] {
        [Field { ty: matrix @ CType::Value(Type::Matrix { .. }), .. }] => matrix.clone(),
        [first @ Field { ty: CType::Value(Type::Scalar(scalar)), .. }, ..] => {
            let is_lane = |(index, field): (usize, &Field)| {
                ["x", "y", "z", "w"].get(index) == Some(&&*field.name)
                    && field.ty == first.ty
                    && field.offset == index * scalar.bytes()
            };
            match fields.len() {
                _ if !fields.iter().enumerate().all(is_lane) => CType::Struct(fields),
                1 => first.ty.clone(),
                lanes => CType::Value(Type::Vector(*scalar, lanes)),
            }
        }
        _ => CType::Struct(fields),
    }
}
