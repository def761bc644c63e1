//! The teacher of an `image`, or of a map of them.

use super::harness::Subject;
use super::views::tiles;
use crate::diagnostic::Site;
use crate::fit::function::scattered;
use crate::plan::limits::DeviceLimits;
use crate::plan::{Bound, Extent, Kind, Parameter, Plan, Range, Resource, Sampling, Signature, Wrap};

/// `images` have one size. A single one with no name is the function's result.
pub fn subject(plan: &Plan, images: &[(Option<&str>, Bound)], mips: bool, site: &Site) -> Subject {
    let file = |bound: &Bound| if let Resource::Image(id) = bound.resource { plan.images.get(id) } else { None };
    let size = images.iter().find_map(|(_, bound)| file(bound)).map_or([1, 1], |image| image.picture.size);
    let wrap = images.first().map_or(Wrap::Repeat, |(_, bound)| bound.sampling.wraps[0]);
    let uv = Parameter::input("uv", 2, Range::Box { low: vec![0.0; 2], high: vec![1.0; 2] });
    let mut signature =
        Signature { kind: Kind::Textures { size, wrap }, name: "image".into(), returns: 0, parameters: vec![uv] };
    if mips {
        let top = size[0].max(size[1]).ilog2().max(1) as f32;
        signature.parameters.push(Parameter::input("lod", 1, Range::Box { low: vec![0.0], high: vec![top] }));
    }
    for (name, bound) in images {
        let channels = file(bound).map_or(4, |image| image.picture.channels);
        match name {
            Some(name) => signature.parameters.push(Parameter::output(name, channels)),
            None => signature.returns = channels,
        }
    }
    let mut subject = Subject::new(signature, site);
    let lod = if mips { "x[2]" } else { "0.0" };
    let mut body = String::new();
    for (at, ((_, bound), result)) in images.iter().zip(subject.signature.results()).enumerate() {
        let name = format!("pupil_image{at}");
        subject.code += &format!("uniform sampler2D {name};\n");
        body += &format!("    vec4 texel{at} = textureLod({name}, vec2(x[0], x[1]), {lod});\n");
        body += &scattered(&format!("texel{at}"), "y", result);
        subject
            .inputs
            .bind
            .insert(name, Bound { sampling: Sampling { mipmaps: mips, wraps: [wrap; 2], ..bound.sampling }, ..*bound });
    }
    let [inputs, outputs] = [subject.signature.inputs(), subject.signature.outputs()];
    subject.code += &format!("void pupil_call(float x[{inputs}], out float y[{outputs}]) {{\n{body}}}\n");
    let tiles = tiles(images.len());
    let whole = [0, 1].map(|axis| size[axis] * tiles[axis]);
    let shrink = whole[0].max(whole[1]).div_ceil(DeviceLimits::GUARANTEED.image_side);
    subject.extent = Extent::Fixed(whole.map(|side| side.div_ceil(shrink)));
    subject.srgb = images.iter().all(|(_, bound)| plan.is_srgb(bound.resource));
    subject
}
