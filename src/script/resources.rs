//! `target`, `image`, `sampled`, `buffer`, `param` and `show`.

use rhai::Dynamic;

use super::call::{Argument, Call, Options};
use super::handle::Handle;
use crate::diagnostic::{Result, choices};
use crate::plan::interface::Scalar;
use crate::plan::{
    Bound, Buffer, Contents, Element, Extent, Format, Image, Param, Picture, Resource, Sampling, Shape, Stack, Target,
    Value, limits,
};

pub const SAMPLING: &[&str] = &["filter", "min_filter", "mip_filter", "wrap", "mipmaps"];

/// Adds to one of the plan's lists and gives the index.
pub fn add<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

pub fn extent(options: &Options) -> Result<Extent> {
    let extent = options.or("size", Extent::Window(1.0), |size| match size.handle() {
        Some(_) => size.declared("[width, height], a target or an image", Handle::extent),
        None => size.size().map(Extent::Fixed),
    })?;
    options.or("scale", extent, |scale| {
        let scaled = extent.scaled(scale.positive()?);
        limits::check_image(scaled.resolve([1, 1])).map(|()| scaled).map_err(|why| scale.error(why))
    })
}

/// `size: [width, height, depth]` as the size of its slices, one under another. `None` for any other `size`.
fn volume_size(options: &Options) -> Result<Option<(Extent, Stack)>> {
    let Some(size) = options.get("size") else { return Ok(None) };
    let Ok([width, height, depth]) = <[Argument; 3]>::try_from(size.list().unwrap_or_default()) else {
        return Ok(None);
    };
    let scale = options.or("scale", 1.0, Argument::positive)?;
    let side = |side: Argument| {
        let side = side.integer(1, limits::IMAGE_SIDE)?;
        Ok((f64::from(side) * scale).round().clamp(1.0, limits::IMAGE_SIDE.into()) as u32)
    };
    let stack = Stack { shape: Shape::Volume, slices: side(depth)? };
    let stacked = [side(width)?, side(height)? * stack.slices];
    stack.check(stacked).map_err(|why| size.error(why))?;
    limits::check_image(stacked).map_err(|why| size.error(format!("with its slices one under another, {why}")))?;
    Ok(Some((Extent::Fixed(stacked), stack)))
}

pub fn target(call: &Call) -> Result<Dynamic> {
    let options = call.options(1, &[&["size", "scale", "format", "depth", "srgb", "shape"]])?;
    let name = call.new_name(call.argument(0, "the name").text()?)?;
    let (extent, own) = match volume_size(&options)? {
        Some(volume) => volume,
        None => (extent(&options)?, Stack::FLAT),
    };
    let target = Target {
        name,
        extent,
        format: options.or("format", Format::Rgba16f, Argument::choice)?,
        depth: options.read("depth", Argument::flag)?,
        srgb: options.or("srgb", false, Argument::flag)?,
        network: None,
        site: call.site.clone(),
    };
    // A volume that takes its size from another has the same slices.
    let model = options.get("size").filter(|_| options.get("scale").is_none()).and_then(|size| size.bound().ok());
    let inherited = model.filter(|_| options.get("shape").is_some()).map(|model| call.plan().stack_of(model.resource));
    let own = inherited.unwrap_or(own);
    let stack = stack(&options, own.shape, own, extent, call)?;
    let resource = Resource::Target(add(&mut call.plan().targets, target));
    call.plan().stacks.insert(resource, stack);
    Ok(Dynamic::from(Handle::of(resource)))
}

/// `own` is how the size or the file cuts the image. Any other shape cuts it into squares.
fn stack(options: &Options, default: Shape, own: Stack, extent: Extent, call: &Call) -> Result<Stack> {
    match options.or("shape", default, Argument::choice)? {
        shape if shape == own.shape => Ok(own),
        shape => Stack::of_squares(shape, extent).map_err(|why| call.site.key("shape").error(why)),
    }
}

pub fn sampling(options: &Options, default: Sampling) -> Result<Sampling> {
    let default = options.or("filter", default, |filter| Ok(default.filtered(filter.choice()?)))?;
    Ok(Sampling {
        filter: default.filter,
        min_filter: options.or("min_filter", default.min_filter, Argument::choice)?,
        mip_filter: options.or("mip_filter", default.mip_filter, Argument::choice)?,
        wraps: options.or("wrap", default.wraps, |wrap| Ok([wrap.choice()?; 2]))?,
        mipmaps: options.or("mipmaps", default.mipmaps, Argument::flag)?,
        compares: false,
    })
}

pub fn image(call: &Call) -> Result<Dynamic> {
    let path = call.argument(0, "the path");
    let options = call.options(1, &[&["srgb", "flip", "shape"], SAMPLING])?;
    let paths = path.one_or_more();
    let flip = options.or("flip", false, Argument::flag)?;
    let mut pictures = paths.iter().map(|path| call.state.files.picture(&path.path()?)).collect::<Result<Vec<_>>>()?;
    if pictures.len() != 1 || flip {
        let height = pictures.iter().fold(0, |sum: u32, picture| sum.saturating_add(picture.size[1]));
        limits::check_image([pictures.first().map_or(0, |first| first.size[0]), height])
            .map_err(|why| path.error(why))?;
        let stacked = Picture::stacked(&pictures, flip).ok_or_else(|| path.expected("files of one size and depth"))?;
        pictures = vec![stacked.into()];
    }
    let own = pictures[0].stack;
    let usual = if paths.len() == 6 { Shape::Cube } else { own.shape };
    let stack = stack(&options, usual, own, Extent::Fixed(pictures[0].size), call)?;
    let image = Image {
        name: paths[0].text()?,
        srgb: options.or("srgb", false, Argument::flag)?,
        signal: None,
        frames: None,
        picture: pictures.remove(0),
        site: call.site.clone(),
    };
    let sampling = sampling(&options, Sampling { mipmaps: false, ..Sampling::IMAGE })?;
    let resource = Resource::Image(add(&mut call.plan().images, image));
    call.plan().stacks.insert(resource, stack);
    Ok(Dynamic::from(Handle::Bound(Bound { resource, sampling })))
}

fn picture(argument: &Argument) -> Result<Bound> {
    argument.declared("a target or an image", |handle, plan| handle.extent(plan).and(handle.bound(plan)))
}

pub fn sampled(call: &Call) -> Result<Dynamic> {
    let bound = picture(&call.argument(0, "the resource"))?;
    let sampling = sampling(&call.options(1, &[SAMPLING])?, bound.sampling)?;
    Ok(Dynamic::from(Handle::Bound(Bound { sampling, ..bound })))
}

pub fn show(call: &Call) -> Result<Dynamic> {
    let shown = picture(&call.argument(0, "the thing to show"))?;
    call.plan().show = Some(shown.resource);
    Ok(Dynamic::UNIT)
}

pub fn buffer(call: &Call) -> Result<Dynamic> {
    let options = call.options(1, &[&["len", "data", "dtype", "stride"]])?;
    options.exclusive("len", "data")?;
    options.exclusive("dtype", "stride")?;
    let element = match (options.get("dtype"), options.get("stride")) {
        (Some(dtype), _) => {
            let name = dtype.text()?;
            Element::named(&name).ok_or_else(|| dtype.error(format!("`{name}`? {}", choices(&name, Element::NAMES))))?
        }
        (_, Some(stride)) => match stride.integer(4, 1 << 16)? as usize {
            bytes if bytes % 4 == 0 => Element::raw(bytes),
            _ => return Err(stride.expected("a multiple of 4 bytes")),
        },
        _ => Element { scalar: Scalar::F32, components: 1, stride: 4, typed: true },
    };
    let contents = match (options.get("len"), options.get("data")) {
        (Some(len), _) => Contents::Zeroed(len.integer(1, (limits::BUFFER_BYTES / element.stride as u64) as u32)?),
        (_, Some(data)) if data.raw.is_fnptr() => Contents::Callback(data.supplied()?),
        (_, Some(data)) => Contents::Bytes(data.convert(|value| element.encode(value))?.into()),
        _ => return Err(call.site.error("a buffer needs `len` or `data`")),
    };
    let name = call.new_name(call.argument(0, "the name").text()?)?;
    let buffer = Buffer { name, element, contents, site: call.site.clone() };
    let id = add(&mut call.plan().buffers, buffer);
    Ok(Dynamic::from(Handle::of(Resource::Buffer(id))))
}

pub fn param(call: &Call) -> Result<Dynamic> {
    let name = call.argument(0, "the name");
    let value = call.argument(1, "the value");
    let options = call.options(2, &[&["min", "max", "integer"]])?;
    let mut param = Param {
        min: options.read("min", Argument::number)?,
        max: options.read("max", Argument::number)?,
        integer: options.or("integer", false, Argument::flag)?,
        ..Param::new(name.identifier(&name.text()?)?, value.value()?)
    };
    match &param.default {
        Value::Bool(_) | Value::Number(_) => {}
        Value::List(items) if (2..=4).contains(&items.len()) && items.iter().all(|item| item.number().is_ok()) => {}
        _ => return Err(value.expected("a number, true or false, or 2 to 4 numbers")),
    }
    if param.min.zip(param.max).is_some_and(|(min, max)| min >= max) {
        return Err(call.site.key("max").error("`max` must be above `min`"));
    }
    param.default = param.accept(&param.default).map_err(|why| call.site.error(why))?;
    let mut plan = call.plan();
    if plan.params.iter().any(|known| known.name == param.name) {
        return Err(call.site.error(format!("there is already a param named `{}`", param.name)));
    }
    Ok(Dynamic::from(Handle::Param(add(&mut plan.params, param))))
}
