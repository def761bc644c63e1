//! A module's interface, read from its SPIR-V.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{BuiltIn, Decoration, Dim, ExecutionMode, ImageFormat, Op, StorageClass};

use super::access::Access;
use super::index::{Index, Subject};
use super::operands::{id_at, literal_at};
use crate::plan::interface::{Interface, Member, Scalar, Slot, SlotKind, Type, Varying};
use crate::plan::{Format, Shape};

impl Index<'_> {
    pub fn type_of(&self, value: u32) -> Type {
        self.ty(self.definition(value).and_then(|line| line.result_type).unwrap_or(0), (0, None))
    }

    /// `owner` is the struct member of this type, which carries a matrix's layout. Where a module states no
    /// layout, as for shared memory, values are taken as packed.
    fn ty(&self, id: u32, owner: Subject) -> Type {
        let Some(line) = self.definition(id) else { return Type::Struct(Vec::new()) };
        let inner = || self.ty(id_at(line, 0), owner);
        let scalar = |ty: Type| ty.scalar().unwrap_or(Scalar::F32);
        match line.class.opcode {
            Op::TypeBool => Type::Scalar(Scalar::Bool),
            Op::TypeFloat => Type::Scalar(match literal_at(line, 0) {
                16 => Scalar::F16,
                64 => Scalar::F64,
                _ => Scalar::F32,
            }),
            Op::TypeInt => Type::Scalar(match (literal_at(line, 0), literal_at(line, 1) == 1) {
                (32, true) => Scalar::I32,
                (32, false) => Scalar::U32,
                (bits, signed) => Scalar::Int((bits / 8) as u8, signed),
            }),
            Op::TypeVector => Type::Vector(scalar(inner()), literal_at(line, 1) as usize),
            Op::TypeMatrix => Type::Matrix {
                scalar: scalar(inner()),
                columns: literal_at(line, 1) as usize,
                rows: inner().bytes() / scalar(inner()).bytes(),
                stride: self.member_decoration(owner, Decoration::MatrixStride).map_or(inner().bytes(), |n| n as usize),
                row_major: self.member_decoration(owner, Decoration::RowMajor).is_some(),
            },
            op @ (Op::TypeArray | Op::TypeRuntimeArray) => {
                let element = Box::new(inner());
                let stride = self.decoration(id, Decoration::ArrayStride).map_or(element.bytes(), |n| n as usize);
                let len = if op == Op::TypeArray { self.constant(id_at(line, 1)) as usize } else { 0 };
                Type::Array { element, len, stride }
            }
            Op::TypeStruct => Type::Struct(self.members(id)),
            _ => Type::Struct(Vec::new()),
        }
    }

    fn members(&self, id: u32) -> Vec<Member> {
        let Some(line) = self.definition(id).filter(|line| line.class.opcode == Op::TypeStruct) else {
            return Vec::new();
        };
        let mut end = 0;
        let member = |at: usize| {
            let subject = (id, Some(at as u32));
            let offset = self.member_decoration(subject, Decoration::Offset).map_or(end, |offset| offset as usize);
            let ty = unwrapped(self.name(id_at(line, at)), self.ty(id_at(line, at), subject));
            end = offset.saturating_add(ty.bytes());
            Member { name: self.member_name(subject).into(), offset, ty }
        };
        (0..line.operands.len()).map(member).collect()
    }

    fn block_names(&self, variable: u32, block: u32) -> Vec<String> {
        let names = [self.name(variable), self.name(block)];
        names.into_iter().filter(|name| !name.is_empty()).map(Into::into).collect()
    }

    /// Only a combined image sampler can be a cube or a volume.
    fn shape(&self, ty: u32) -> Shape {
        let sampled = self.definition(ty).filter(|line| line.class.opcode == Op::TypeSampledImage);
        match sampled.and_then(|line| self.definition(id_at(line, 0))?.operands.get(1)) {
            Some(Operand::Dim(Dim::DimCube)) => Shape::Cube,
            Some(Operand::Dim(Dim::Dim3D)) => Shape::Volume,
            _ => Shape::Flat,
        }
    }

    fn is_shadow(&self, ty: u32) -> bool {
        let sampled = self.definition(ty).filter(|line| line.class.opcode == Op::TypeSampledImage);
        sampled.and_then(|line| self.definition(id_at(line, 0))).is_some_and(|image| literal_at(image, 2) == 1)
    }

    fn slot_kind(&self, class: StorageClass, ty: u32) -> SlotKind {
        let unsupported = |what: &str| SlotKind::Unsupported(what.into());
        let Some(line) = self.definition(ty) else { return unsupported("of an unknown type") };
        let image = match line.class.opcode {
            Op::TypeStruct
                if class == StorageClass::Uniform && self.decoration(ty, Decoration::BufferBlock).is_none() =>
            {
                return SlotKind::Uniform(self.members(ty));
            }
            Op::TypeStruct => return SlotKind::Storage(self.members(ty)),
            Op::TypeSampler => return SlotKind::Sampler,
            Op::TypeAccelerationStructureKHR => return SlotKind::Scene,
            Op::TypeSampledImage => self.definition(id_at(line, 0)).unwrap_or(line),
            Op::TypeImage => line,
            _ => return unsupported("an array of resources"),
        };
        let plain =
            [3, 4].iter().all(|&at| literal_at(image, at) == 0) && (literal_at(image, 2) != 1 || self.is_shadow(ty));
        let is_flat = image.operands.get(1) == Some(&Operand::Dim(Dim::Dim2D));
        if !plain || !is_flat && self.shape(ty) == Shape::Flat {
            let is_stored_volume =
                image.operands.get(1) == Some(&Operand::Dim(Dim::Dim3D)) && literal_at(image, 5) == 2;
            return unsupported(if is_stored_volume {
                "an image3D (write a volume as an image2D, with its slices one under another)"
            } else {
                "not a plain 2D image"
            });
        }
        let scalar = self.ty(id_at(image, 0), (0, None)).scalar().unwrap_or(Scalar::F32);
        match (line.class.opcode, literal_at(image, 5), image.operands.get(6)) {
            (Op::TypeSampledImage, ..) => SlotKind::Sampled(scalar),
            (_, 2, Some(Operand::ImageFormat(ImageFormat::Unknown))) => SlotKind::Image(scalar, None),
            (_, 2, Some(Operand::ImageFormat(format))) => match image_format(*format) {
                Some(format) => SlotKind::Image(scalar, Some(format)),
                None => SlotKind::Unsupported(format!("an image of format {format:?}, which no target has")),
            },
            _ => SlotKind::Texture(scalar),
        }
    }
}

/// Slang wraps arrays and matrices in structs of its own.
fn unwrapped(type_name: &str, ty: Type) -> Type {
    match ty {
        Type::Struct(mut members) if members.len() == 1 && type_name.starts_with("_Array_") => members.remove(0).ty,
        Type::Struct(members) if members.len() == 1 && type_name.starts_with("_MatrixStorage_") => match &members[0].ty
        {
            Type::Array { element, len, stride } => match **element {
                Type::Vector(scalar, count) if type_name.contains("ColMajor") => {
                    Type::Matrix { scalar, columns: *len, rows: count, stride: *stride, row_major: false }
                }
                Type::Vector(scalar, count) => {
                    Type::Matrix { scalar, columns: count, rows: *len, stride: *stride, row_major: true }
                }
                _ => Type::Struct(members),
            },
            _ => Type::Struct(members),
        },
        other => other,
    }
}

fn image_format(format: ImageFormat) -> Option<Format> {
    Some(match format {
        ImageFormat::Rgba8 => Format::Rgba8,
        ImageFormat::Rgba16f => Format::Rgba16f,
        ImageFormat::Rgba32f => Format::Rgba32f,
        ImageFormat::R8 => Format::R8,
        ImageFormat::R16f => Format::R16f,
        ImageFormat::R32f => Format::R32f,
        ImageFormat::Rg16f => Format::Rg16f,
        ImageFormat::Rg32f => Format::Rg32f,
        ImageFormat::R32ui => Format::R32u,
        ImageFormat::Rg32ui => Format::Rg32u,
        ImageFormat::Rgba32ui => Format::Rgba32u,
        ImageFormat::R32i => Format::R32i,
        ImageFormat::Rgba32i => Format::Rgba32i,
        _ => return None,
    })
}

pub fn reflect(spirv: &dr::Module, access: &Access) -> Interface {
    let index = Index::new(spirv);
    let mut interface = Interface { block: group_size(spirv, &index), ..Interface::default() };
    for (id, class, ty) in index.variables() {
        let used = access.used.contains(&id);
        match class {
            StorageClass::PushConstant if used => {
                interface.push = index.members(ty);
                interface.push_names = index.block_names(id, ty);
            }
            StorageClass::Workgroup if used => {
                interface.shared_bytes = interface.shared_bytes.saturating_add(index.ty(ty, (0, None)).bytes());
            }
            StorageClass::Input | StorageClass::Output => {
                let first_member = index.member_decoration((ty, Some(0)), Decoration::Location);
                let Some(location) = index.decoration(id, Decoration::Location).or(first_member) else { continue };
                let name = if index.name(ty).is_empty() { index.name(id) } else { index.name(ty) };
                let list = if class == StorageClass::Input { &mut interface.inputs } else { &mut interface.outputs };
                list.push(Varying { name: name.into(), location, ty: index.ty(ty, (0, None)), used, id });
            }
            StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::StorageBuffer => {
                let kind = index.slot_kind(class, ty);
                let mut names = index.block_names(id, ty);
                // A block with no instance name and one member is known by that member in the source.
                if let SlotKind::Storage(members) = &kind
                    && let [only] = &members[..]
                    && index.name(id).is_empty()
                    && !only.name.is_empty()
                {
                    names.push(only.name.clone());
                }
                let [set, binding] =
                    [Decoration::DescriptorSet, Decoration::Binding].map(|d| index.decoration(id, d).unwrap_or(0));
                let reads = access.read.contains(&id);
                let writes = access.written.contains(&id);
                interface.slots.push(Slot {
                    names,
                    kind,
                    shape: index.shape(ty),
                    is_shadow: index.is_shadow(ty),
                    declared: (set, binding),
                    reads,
                    writes,
                    used,
                    id,
                });
            }
            _ => {}
        }
    }
    interface.slots.sort_by_key(|slot| slot.declared);
    interface.writes_point_size = writes_point_size(spirv, &index, access);
    interface
}

/// The constants that give the group size, where it is not written as plain numbers.
pub(super) fn group_size_ids(spirv: &dr::Module) -> Option<[u32; 3]> {
    let built_in =
        spirv.annotations.iter().find(|line| line.operands.contains(&Operand::BuiltIn(BuiltIn::WorkgroupSize)));
    let composite =
        built_in.and_then(|line| spirv.types_global_values.iter().find(|c| c.result_id == Some(id_at(line, 0))));
    if let Some(composite) = composite {
        return Some([0, 1, 2].map(|at| id_at(composite, at)));
    }
    let by_id = Operand::ExecutionMode(ExecutionMode::LocalSizeId);
    let mode = spirv.execution_modes.iter().find(|line| line.operands.contains(&by_id))?;
    Some([2, 3, 4].map(|at| id_at(mode, at)))
}

fn group_size(spirv: &dr::Module, index: &Index) -> [u32; 3] {
    let literal = spirv
        .execution_modes
        .iter()
        .find(|line| line.operands.contains(&Operand::ExecutionMode(ExecutionMode::LocalSize)));
    let literal = literal.map_or([1; 3], |line| [2, 3, 4].map(|at| literal_at(line, at)));
    group_size_ids(spirv).map_or(literal, |ids| ids.map(|id| index.constant(id)))
}

/// `gl_PointSize` is a member of a block that every vertex shader has, so look for code that reaches it.
fn writes_point_size(spirv: &dr::Module, index: &Index, access: &Access) -> bool {
    let mut marks =
        spirv.annotations.iter().filter(|line| line.operands.contains(&Operand::BuiltIn(BuiltIn::PointSize)));
    marks.any(|mark| {
        let Some((block, ..)) = index.variables().find(|(.., ty)| *ty == id_at(mark, 0)) else {
            return access.written.contains(&id_at(mark, 0));
        };
        let mut chains =
            spirv.all_inst_iter().filter(|line| line.class.opcode == Op::AccessChain && id_at(line, 0) == block);
        chains.any(|chain| index.constant(id_at(chain, 1)) == literal_at(mark, 1))
    })
}
