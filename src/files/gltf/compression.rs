//! Buffer views that meshoptimizer has compressed.

use bytemuck::{cast_slice_mut, pod_collect_to_vec};
use meshopt::{decode_filter_color, decode_filter_exp, decode_filter_oct, decode_filter_quat};

use super::schema::Compression;

/// The library takes a vertex's size from its type.
#[derive(Clone)]
struct Words<const N: usize>([u32; N]);

impl<const N: usize> Default for Words<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

fn vertices<const N: usize>(bytes: &[u8], count: usize) -> meshopt::Result<Vec<u32>> {
    Ok(meshopt::decode_vertex_buffer::<Words<N>>(bytes, count)?.into_iter().flat_map(|vertex| vertex.0).collect())
}

type Decoder = fn(&[u8], usize) -> meshopt::Result<Vec<u32>>;

macro_rules! decoders {
    ($($words:literal)+) => { [$(vertices::<$words>),+] };
}

/// For each stride that the specification allows, from 4 to 256 bytes.
const DECODERS: [Decoder; 64] = decoders!(
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
    33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64
);

/// The caller has counted the result's memory. The library trusts its arguments, so all are checked here.
pub fn decompress(compression: &Compression, bytes: &[u8]) -> Result<Vec<u8>, String> {
    let count = compression.count;
    let stride = compression.span.byte_stride;
    let damaged = |_| "its compressed data is damaged".to_owned();
    let narrow =
        |indices: Vec<u32>| indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(stride)).collect();
    let mut words = match (compression.mode.as_str(), stride) {
        ("TRIANGLES", 2 | 4) if count.is_multiple_of(3) => {
            return meshopt::decode_index_buffer(bytes, count).map(narrow).map_err(damaged);
        }
        ("INDICES", 2 | 4) => return meshopt::decode_index_sequence(bytes, count).map(narrow).map_err(damaged),
        ("ATTRIBUTES", 4..=256) if stride.is_multiple_of(4) => {
            DECODERS[stride / 4 - 1](bytes, count).map_err(damaged)?
        }
        (mode, _) => return Err(format!("the mode `{mode}` cannot give {count} elements of {stride} bytes")),
    };
    match (compression.filter.as_deref().unwrap_or("NONE"), stride) {
        ("NONE", _) => {}
        ("OCTAHEDRAL", 4) => decode_filter_oct::<i8>(cast_slice_mut(&mut words)),
        ("OCTAHEDRAL", 8) => decode_filter_oct::<i16>(cast_slice_mut(&mut words)),
        ("QUATERNION", 8) => decode_filter_quat(cast_slice_mut(&mut words)),
        ("EXPONENTIAL", _) => decode_filter_exp::<1>(cast_slice_mut(&mut words)),
        ("COLOR", 4) => decode_filter_color::<u8>(cast_slice_mut(&mut words)),
        ("COLOR", 8) => decode_filter_color::<u16>(cast_slice_mut(&mut words)),
        (filter, _) => return Err(format!("there is no filter `{filter}` for elements of {stride} bytes")),
    }
    Ok(pod_collect_to_vec(&words))
}
