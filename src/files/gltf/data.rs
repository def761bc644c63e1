//! A glTF file's binary data: buffers, their views, and accessors of any component type.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::path::Path;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::compression::decompress;
use super::schema::{Accessor, Document, Span, item};
use crate::diagnostic::{Diagnostic, Result, bail};
use crate::files::omissions::quote;
use crate::files::{Files, Role};
use crate::plan::limits;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The type of an accessor's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Component {
    I8,
    U8,
    I16,
    U16,
    U32,
    F32,
}

impl Component {
    fn of(code: u32) -> Result<Self> {
        Ok(match code {
            5120 => Self::I8,
            5121 => Self::U8,
            5122 => Self::I16,
            5123 => Self::U16,
            5125 => Self::U32,
            5126 => Self::F32,
            _ => bail!("there is no component type {code}"),
        })
    }

    fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    /// The value that stands for 1 when it is normalized.
    fn one(self) -> f64 {
        match self {
            Self::I8 => i8::MAX.into(),
            Self::U8 => u8::MAX.into(),
            Self::I16 => i16::MAX.into(),
            Self::U16 => u16::MAX.into(),
            Self::U32 => u32::MAX.into(),
            Self::F32 => 1.0,
        }
    }

    fn read(self, bytes: &[u8]) -> f64 {
        match self {
            Self::I8 => bytes[0].cast_signed().into(),
            Self::U8 => bytes[0].into(),
            Self::I16 => i16::from_le_bytes([bytes[0], bytes[1]]).into(),
            Self::U16 => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
            Self::U32 => u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).into(),
            Self::F32 => f32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).into(),
        }
    }
}

/// What is asked of an accessor.
pub struct Shape<const N: usize> {
    /// How many numbers an element may have.
    pub components: RangeInclusive<usize>,
    /// For those that it lacks.
    pub missing: [f32; N],
    /// Whether integers are fractions even if the accessor does not say so.
    pub is_normalized: bool,
}

impl<const N: usize> Shape<N> {
    pub const EXACT: Self = Self { components: N..=N, missing: [0.0; N], is_normalized: false };
}

/// Buffers and compressed views are read when they are first needed, so one that is only a fallback never is.
pub struct Data<'a> {
    pub files: &'a Files,
    pub path: &'a Path,
    pub document: &'a Document,
    binary_chunk: &'a [u8],
    buffers: Vec<OnceCell<Cow<'a, [u8]>>>,
    decompressed: Vec<OnceCell<Vec<u8>>>,
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

impl<'a> Data<'a> {
    pub fn new(files: &'a Files, path: &'a Path, document: &'a Document, binary_chunk: &'a [u8]) -> Self {
        let buffers = vec![OnceCell::new(); document.buffers.len()];
        let decompressed = vec![OnceCell::new(); document.buffer_views.len()];
        Self { files, path, document, binary_chunk, buffers, decompressed }
    }

    /// Counts memory before it is taken, since a small file can describe a huge mesh.
    pub fn reserve(&self, count: usize, bytes_each: usize) -> Result<()> {
        self.files.memory_budget.take(count.saturating_mul(bytes_each) as u64).map_err(Diagnostic::error)
    }

    pub fn fetch(&self, uri: &str, role: Role) -> Result<Vec<u8>> {
        if let Some((kind, text)) = uri.strip_prefix("data:").and_then(|rest| rest.split_once(',')) {
            let bytes: Cow<[u8]> = percent_encoding::percent_decode_str(text).into();
            let decoded = if kind.ends_with(";base64") { BASE64.decode(bytes) } else { Ok(bytes.into()) };
            return decoded.map_err(|error| Diagnostic::error(format!("embedded data is damaged: {error}")));
        }
        let name = file_name(uri)?.unwrap_or_default();
        self.files.bytes(&self.files.locate_exported(self.path, &name), role, limits::ASSET_BYTES)
    }

    fn span(&self, span: &Span) -> Result<&[u8]> {
        let index = span.buffer;
        let uri = &item(&self.document.buffers, index, "buffer")?.uri;
        let buffer = get_or_try(&self.buffers[index], || {
            let Some(uri) = uri else { return Ok(Cow::Borrowed(if index == 0 { self.binary_chunk } else { &[] })) };
            let bytes = self.fetch(uri, Role::Source)?;
            self.reserve(bytes.len(), 1)?;
            Ok(Cow::Owned(bytes))
        })?;
        let bytes = buffer.get(span.byte_offset..span.byte_offset.saturating_add(span.byte_length));
        bytes.ok_or_else(|| {
            Diagnostic::error(format!("a view lies outside buffer {index}, which has {} bytes", buffer.len()))
        })
    }

    pub fn view(&self, index: usize) -> Result<&[u8]> {
        let view = item(&self.document.buffer_views, index, "buffer view")?;
        let Some(compression) = &view.extensions.meshopt else { return self.span(&view.span) };
        let bytes = get_or_try(&self.decompressed[index], || {
            self.reserve(compression.count, compression.span.byte_stride.max(4))?;
            decompress(compression, self.span(&compression.span)?)
                .map_err(|why| Diagnostic::error(format!("buffer view {index}: {why}")))
        })?;
        Ok(bytes)
    }

    pub fn accessor(&self, index: usize) -> Result<&'a Accessor> {
        item(&self.document.accessors, index, "accessor")
    }

    /// The bytes of each of `count` elements in a view.
    fn elements(&self, view: usize, offset: usize, size: usize, count: usize) -> Result<impl Iterator<Item = &[u8]>> {
        let bytes = self.view(view)?.get(offset..).unwrap_or_default();
        let stride =
            Some(self.document.buffer_views[view].span.byte_stride).filter(|&stride| stride > 0).unwrap_or(size);
        if count > 0 && (count - 1).saturating_mul(stride).saturating_add(size) > bytes.len() {
            bail!("its {count} elements do not fit in buffer view {view}");
        }
        Ok((0..count).map(move |at| &bytes[at * stride..][..size]))
    }

    /// Every element, with its sparse replacements. `decode` is given an element's `size` bytes.
    fn values<T: Clone>(&self, accessor: &Accessor, size: usize, decode: impl Fn(&[u8]) -> T) -> Result<Vec<T>> {
        self.reserve(accessor.count, size_of::<T>())?;
        let mut values = match accessor.buffer_view {
            Some(view) => self.elements(view, accessor.byte_offset, size, accessor.count)?.map(&decode).collect(),
            None => vec![decode(&vec![0; size]); accessor.count],
        };
        let Some(sparse) = &accessor.sparse else { return Ok(values) };
        let index_type = Component::of(sparse.indices.component_type)?;
        let indices =
            self.elements(sparse.indices.buffer_view, sparse.indices.byte_offset, index_type.bytes(), sparse.count)?;
        let replacements = self.elements(sparse.values.buffer_view, sparse.values.byte_offset, size, sparse.count)?;
        for (index, bytes) in indices.map(|index| index_type.read(index)).zip(replacements) {
            let Some(value) = values.get_mut(index as usize) else { bail!("its sparse index {index} is past its end") };
            *value = decode(bytes);
        }
        Ok(values)
    }

    /// Runs `read` on an accessor, and names that in any error.
    fn read<T>(&self, index: usize, read: impl FnOnce(&Accessor, Component) -> Result<T>) -> Result<T> {
        let accessor = self.accessor(index)?;
        let result = Component::of(accessor.component_type).and_then(|component| read(accessor, component));
        result.map_err(|error| match error.place {
            Some(_) => error,
            None => Diagnostic::error(format!("accessor {index}: {}", error.message)),
        })
    }

    pub fn floats<const N: usize>(&self, index: usize, shape: &Shape<N>) -> Result<Vec<[f32; N]>> {
        self.read(index, |accessor, component| {
            let kinds = [("SCALAR", 1), ("VEC2", 2), ("VEC3", 3), ("VEC4", 4), ("MAT4", 16)];
            let found = kinds.iter().find(|(kind, count)| *kind == accessor.kind && shape.components.contains(count));
            let Some(&(_, count)) = found else { bail!("its type {} does not suit its use", quote(&accessor.kind)) };
            let is_fraction = component != Component::F32 && (accessor.normalized || shape.is_normalized);
            self.values(accessor, count * component.bytes(), |bytes| {
                let mut element = shape.missing;
                for (value, bytes) in element.iter_mut().zip(bytes.chunks_exact(component.bytes())) {
                    let number = component.read(bytes);
                    *value = if is_fraction { (number / component.one()).max(-1.0) } else { number } as f32;
                }
                element
            })
        })
    }

    pub fn indices(&self, index: usize) -> Result<Vec<u32>> {
        self.read(index, |accessor, component| {
            if accessor.kind != "SCALAR" || ![Component::U8, Component::U16, Component::U32].contains(&component) {
                bail!("indices must be single unsigned integers");
            }
            self.values(accessor, component.bytes(), |bytes| component.read(bytes) as u32)
        })
    }
}

/// The file that a URI names. `None` for one that holds its own data.
pub fn file_name(uri: &str) -> Result<Option<String>> {
    if uri.starts_with("http://") || uri.starts_with("https://") {
        bail!("it names {}, and Pupil downloads nothing", quote(uri));
    }
    let is_data = uri.starts_with("data:") && uri.contains(',');
    Ok((!is_data).then(|| percent_encoding::percent_decode_str(uri).decode_utf8_lossy().into()))
}
