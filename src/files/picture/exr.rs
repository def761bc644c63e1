//! OpenEXR, with any channels in any layers.

use std::io::Cursor;

use exr::meta::MetaData;
use exr::meta::header::Header;
use exr::prelude::{FlatSamples, ReadChannels, ReadLayers, read};

use super::{damaged, reserve};
use crate::files::MemoryBudget;
use crate::files::omissions::{Omissions, quote};
use crate::plan::{Picture, Texels};

/// The names of red, green and blue in colours, vectors and texture coordinates, in the order of preference.
const COLOUR_NAMES: [[&str; 3]; 3] = [["r", "g", "b"], ["x", "y", "z"], ["u", "v", "w"]];

/// Channels of one part whose names are the same up to the last dot.
struct Layer {
    part: usize,
    prefix: String,
    /// The rest of each name, in lower case, with the channel's index in its part.
    channels: Vec<(String, usize)>,
}

impl Layer {
    fn all_in(headers: &[Header]) -> Vec<Self> {
        let mut layers: Vec<Self> = Vec::new();
        for (part, header) in headers.iter().enumerate() {
            for (index, channel) in header.channels.list.iter().enumerate() {
                let name = channel.name.to_string().to_lowercase();
                let (prefix, own) = name.rsplit_once('.').unwrap_or(("", &name));
                let own = if ["red", "green", "blue", "alpha"].contains(&own) { &own[..1] } else { own };
                match layers.iter_mut().find(|layer| layer.part == part && layer.prefix == prefix) {
                    Some(layer) => layer.channels.push((own.into(), index)),
                    None => layers.push(Self { part, prefix: prefix.into(), channels: vec![(own.into(), index)] }),
                }
            }
        }
        layers
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.channels.iter().find(|(own, _)| own == name).map(|&(_, index)| index)
    }

    /// Lower is better: colour comes first, and then the layer with no name, or Blender's main one.
    fn rank(&self) -> [bool; 3] {
        let is_colour = COLOUR_NAMES[0].iter().all(|name| self.find(name).is_some());
        [!is_colour, !self.prefix.is_empty(), !self.prefix.ends_with("combined")]
    }

    /// The channels that give red, green, blue and alpha.
    fn rgba(&self) -> [Option<usize>; 4] {
        let alpha = self.find("a").filter(|_| self.channels.len() > 1);
        let others: Vec<usize> = self.channels.iter().map(|&(_, at)| at).filter(|&at| Some(at) != alpha).collect();
        let mut named = COLOUR_NAMES.iter().map(|names| names.map(|name| self.find(name)));
        // `Y` without `X` is luminance, and `Z` beside it is depth.
        let luminance = self.find("y").filter(|_| self.find("x").is_none() && self.find("r").is_none());
        let [red, green, blue] = match (&others[..], luminance) {
            (&[grey], _) | (_, Some(grey)) => [Some(grey); 3],
            _ => named
                .find(|found| found.iter().flatten().count() > 1)
                .unwrap_or([0, 1, 2].map(|place| others.get(place).copied())),
        };
        [red, green, blue, alpha]
    }
}

fn side(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}

pub fn decode(bytes: &[u8], memory_budget: &MemoryBudget, omissions: &mut Omissions) -> Result<Picture, String> {
    let headers = MetaData::read_from_buffered(Cursor::new(bytes), false).map_err(damaged)?.headers;
    let layers = Layer::all_in(&headers);
    let layer = layers.iter().min_by_key(|layer| layer.rank()).ok_or("the image has no channels")?;
    let rgba = layer.rgba();
    // Every channel of every part is decoded.
    for (part, header) in headers.iter().enumerate() {
        let size = [header.layer_size.0, header.layer_size.1].map(side);
        reserve(size, 4 * header.channels.list.len() as u64, memory_budget)?;
        for (index, channel) in header.channels.list.iter().enumerate() {
            if part != layer.part || !rgba.contains(&Some(index)) {
                omissions.add(format!("the channel {}", quote(&channel.name.to_string())));
            }
        }
    }
    let window = headers[layer.part].shared_attributes.display_window;
    let size = [window.size.0, window.size.1].map(side);
    reserve(size, 16, memory_budget)?;
    let reader = read().no_deep_data().largest_resolution_level().all_channels().all_layers().all_attributes();
    let image = reader.non_parallel().from_buffered(Cursor::new(bytes)).map_err(damaged)?;
    let part = &image.layer_data[layer.part];
    let planes: [Option<&FlatSamples>; 4] = rgba.map(|index| Some(&part.channel_data.list.get(index?)?.sample_data));

    // The picture is the display window, which the stored pixels may fall short of or pass.
    let offset = part.attributes.layer_position - window.position;
    let stored = |at: usize, offset: i32, length: usize| {
        usize::try_from(at as i64 - i64::from(offset)).ok().filter(|&at| at < length)
    };
    let mut texels = vec![[0.0; 4]; window.size.area()];
    for (at, texel) in texels.iter_mut().enumerate() {
        let x = stored(at % window.size.0, offset.0, part.size.0);
        let y = stored(at / window.size.0, offset.1, part.size.1);
        texel[3] = f32::from(planes[3].is_none());
        let Some((x, y)) = x.zip(y) else { continue };
        for (value, plane) in texel.iter_mut().zip(planes) {
            *value = plane.map_or(*value, |plane| plane.value_by_flat_index(y * part.size.0 + x).to_f32());
        }
    }
    let channels = match rgba {
        [.., Some(_)] => 4,
        [red, green, ..] if red == green => 1,
        _ => 3,
    };
    Ok(Picture { channels, is_linear: true, ..Picture::new(size, Texels::Floats(texels.into_flattened())) })
}
