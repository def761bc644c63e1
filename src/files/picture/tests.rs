use std::io::Cursor;
use std::sync::Arc;

use bytemuck::cast_slice;
use exr::prelude::{AnyChannel, AnyChannels, FlatSamples, WritableImage};
use half::f16;
use proptest::prelude::*;

use crate::files::Files;
use crate::files::tests::{assert_near, assert_says, encoded, read_first};
use crate::plan::{Picture, Shape, Stack, Texels};

const PIXELS: [[u8; 4]; 2] = [[255, 0, 0, 255], [0, 51, 255, 255]];

/// The name says nothing of the format.
fn load(bytes: &[u8]) -> (Arc<Picture>, String) {
    let (picture, warnings) = read_first(&[("a.png", bytes)], Files::picture);
    (picture.unwrap(), warnings)
}

fn error(bytes: &[u8]) -> String {
    read_first(&[("a.png", bytes)], Files::picture).0.unwrap_err().message
}

fn values(picture: &Picture) -> Vec<f32> {
    match &picture.texels {
        Texels::Bytes(bytes) => bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect(),
        Texels::Floats(floats) => floats.clone(),
    }
}

/// `shape` is the width, height, depth and faces.
fn ktx2(format: u32, shape: [u32; 4], metadata: &[u8], texels: &[u8]) -> Vec<u8> {
    let [width, height, depth, faces] = shape;
    let metadata =
        [&(metadata.len() as u32).to_le_bytes(), metadata, &vec![0; metadata.len().wrapping_neg() % 4]].concat();
    // After the header and one level's index come an empty format descriptor, the metadata and the texels.
    let header = [format, 1, width, height, depth, 0, faces, 1, 0, 104, 4, 108, metadata.len() as u32, 0, 0, 0, 0];
    let level = [108 + metadata.len() as u64, texels.len() as u64, texels.len() as u64];
    [&ktx2::MAGIC[..], cast_slice(&header), cast_slice(&level), &4_u32.to_le_bytes(), &metadata, texels].concat()
}

/// `format` is the pixel format's flags, code, bits and masks. `shape` is the width, height, levels and second caps.
fn dds(format: [u32; 7], shape: [u32; 4], rest: &[u8]) -> Vec<u8> {
    let [width, height, levels, caps] = shape;
    let header =
        [&[124, 0x2_1007, height, width, 0, 0, levels][..], &[0; 11], &[32], &format, &[0x1000, caps, 0, 0, 0]]
            .concat();
    [b"DDS ", cast_slice(&header), rest].concat()
}

fn dxgi(format: u32, texel: &[u8]) -> Vec<u8> {
    let code = u32::from_le_bytes(*b"DX10");
    dds([4, code, 0, 0, 0, 0, 0], [1, 1, 1, 0], &[cast_slice(&[format, 3, 0, 1, 0]), texel].concat())
}

/// One pixel, in which the channels hold 1, 2, 3 and so on.
fn exr(names: &[&str]) -> Vec<u8> {
    let channel = |(name, value): (&&str, u8)| AnyChannel::new(*name, FlatSamples::F16(vec![f16::from(value)]));
    let channels = AnyChannels::sort(names.iter().zip(1..).map(channel).collect());
    let mut file = Cursor::new(Vec::new());
    exr::prelude::Image::from_channels((1, 1), channels).write().to_buffered(&mut file).unwrap();
    file.into_inner()
}

#[test]
fn the_common_formats_are_told_by_their_content() {
    for format in ["png", "webp", "tga", "bmp", "gif", "tiff"] {
        let (picture, warnings) = load(&encoded(format, &PIXELS));
        assert_eq!((picture.bytes(), picture.is_linear, &*warnings), (&PIXELS.concat()[..], false, ""), "{format}");
    }
    for signature in ["#?RADIANCE", "#?RGBE"] {
        let file = [signature.as_bytes(), b"\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\x80\x40\x20\x82"].concat();
        assert_eq!(values(&load(&file).0), [2.0, 1.0, 0.5, 1.0]);
    }
    assert_says(&error(b"void main() {}"), &["this is not a PNG"]);
}

#[test]
fn further_frames_and_pages_are_named() {
    let mut gif = Vec::new();
    let frames = PIXELS.map(|pixel| image::Frame::new(image::RgbaImage::from_pixel(1, 1, pixel.into())));
    image::codecs::gif::GifEncoder::new(&mut gif).encode_frames(frames).unwrap();
    let (picture, warnings) = load(&gif);
    assert_eq!(picture.bytes(), PIXELS[0]);
    assert_says(&warnings, &["left out: the frames after the first"]);

    let mut file = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut file).unwrap();
    for height in [-2.5, 1.0] {
        encoder.write_image::<tiff::encoder::colortype::Gray32Float>(1, 1, &[height]).unwrap();
    }
    let (picture, warnings) = load(file.get_ref());
    assert_eq!((values(&picture), picture.channels), (vec![-2.5, -2.5, -2.5, 1.0], 1));
    assert_says(&warnings, &["the pages after the first"]);
}

#[test]
fn a_grey_tiff_has_its_orientation_and_its_alpha() {
    use tiff::encoder::{TiffEncoder, colortype};
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut page = encoder.new_image::<colortype::Gray32Float>(1, 2).unwrap();
    page.encoder().write_tag(tiff::tags::Tag::Orientation, 4_u16).unwrap();
    page.write_data(&[2.0, 3.0]).unwrap();
    assert_eq!(values(&load(file.get_ref()).0), [3.0, 3.0, 3.0, 1.0, 2.0, 2.0, 2.0, 1.0]);

    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut page = encoder.new_image::<colortype::Gray8>(1, 1).unwrap();
    page.extra_samples(&[tiff::tags::ExtraSamples::UnassociatedAlpha]).unwrap();
    page.write_data(&[10, 20]).unwrap();
    assert_eq!(load(file.get_ref()).0.bytes(), [10, 10, 10, 20]);
}

#[test]
fn any_channels_of_an_exr_file_make_a_picture() {
    let cases: [(&[&str], [f32; 4], usize, &str); 9] = [
        (&["R", "G", "B", "A"], [1.0, 2.0, 3.0, 4.0], 4, ""),
        (&["Y"], [1.0; 4], 1, ""),
        (&["A", "Y"], [2.0, 2.0, 2.0, 1.0], 4, ""),
        (&["Z", "Y"], [2.0, 2.0, 2.0, 1.0], 1, "`Z`"),
        (&["depth.Z"], [1.0; 4], 1, ""),
        (&["G", "R"], [2.0, 1.0, 0.0, 1.0], 3, ""),
        (&["N.Z", "N.Y", "N.X"], [3.0, 2.0, 1.0, 1.0], 3, ""),
        (&["rough", "metal"], [2.0, 1.0, 0.0, 1.0], 3, ""),
        (
            &["L.AO.R", "L.AO.G", "L.AO.B", "L.Combined.R", "L.Combined.G", "L.Combined.B"],
            [4.0, 5.0, 6.0, 1.0],
            3,
            "`L.AO.R`",
        ),
    ];
    for (names, wanted, channels, left_out) in cases {
        let (picture, warnings) = load(&exr(names));
        assert_eq!((values(&picture), picture.channels), (wanted.into(), channels), "{names:?}");
        assert!(warnings.contains(left_out) && warnings.is_empty() == left_out.is_empty(), "{names:?}: {warnings}");
    }
}

#[test]
fn texel_formats_have_their_own_order_and_encoding() {
    let halves = [1.0, -2.0, 0.5, 4.0].map(f16::from_f32);
    let flat = |format: u32, texel: &[u8]| ktx2(format, [1, 1, 0, 1], b"", texel);
    let masked = |format: [u32; 7], texel: &[u8]| dds(format, [1, 1, 1, 0], texel);
    // 1, 2 and 0.5 as floats of 11, 11 and 10 bits, and as mantissas over one exponent.
    let small_floats = (15_u32 << 6 | 16 << 17 | 14 << 27).to_le_bytes();
    let shared = (128_u32 | 256 << 9 | 64 << 18 | 17 << 27).to_le_bytes();
    let cases = [
        (flat(44, &[0, 51, 255, 102]), [1.0, 0.2, 0.0, 0.4]),
        (flat(23, &[255, 51, 0]), [1.0, 0.2, 0.0, 1.0]),
        (flat(9, &[51]), [0.2, 0.2, 0.2, 1.0]),
        (flat(17, &[0x80, 0x7f]), [-1.0, 1.0, 0.0, 1.0]),
        (flat(4, &0xf800_u16.to_le_bytes()), [1.0, 0.0, 0.0, 1.0]),
        (flat(64, &0xc000_03ff_u32.to_le_bytes()), [1.0, 0.0, 0.0, 1.0]),
        (flat(97, cast_slice(&halves)), [1.0, -2.0, 0.5, 4.0]),
        (flat(122, &small_floats), [1.0, 2.0, 0.5, 1.0]),
        (flat(123, &shared), [1.0, 2.0, 0.5, 1.0]),
        (ktx2(16, [1, 1, 0, 1], b"KTXswizzle\0rrrg\0", &[51, 102]), [0.2, 0.2, 0.2, 0.4]),
        (dxgi(29, &[255, 51, 0, 102]), [1.0, 0.2, 0.0, 0.4]),
        (dxgi(88, &[255, 51, 0, 0]), [0.0, 0.2, 1.0, 1.0]),
        (dxgi(85, &0xf800_u16.to_le_bytes()), [1.0, 0.0, 0.0, 1.0]),
        (dxgi(6, cast_slice(&[1.0_f32, -2.0, 9.0])), [1.0, -2.0, 9.0, 1.0]),
        (dxgi(26, &small_floats), [1.0, 2.0, 0.5, 1.0]),
        (dxgi(67, &shared), [1.0, 2.0, 0.5, 1.0]),
        (masked([0x41, 0, 32, 0xff_0000, 0xff00, 0xff, 0xff00_0000], &[0, 51, 255, 102]), [1.0, 0.2, 0.0, 0.4]),
        (masked([0x40, 0, 24, 0xff, 0xff00, 0xff_0000, 0], &[0, 51, 255]), [0.0, 0.2, 1.0, 1.0]),
        (masked([0x2_0001, 0, 16, 0xff, 0, 0, 0xff00], &[51, 102]), [0.2, 0.2, 0.2, 0.4]),
        (masked([4, 113, 0, 0, 0, 0, 0], cast_slice(&halves)), [1.0, -2.0, 0.5, 4.0]),
    ];
    for (file, wanted) in cases {
        assert_near(&values(&load(&file).0), &wanted);
    }
    assert_says(&error(&flat(145, &[0; 16])), &["BC7_UNORM_BLOCK", "no compression"]);
    assert_says(&error(&masked([4, u32::from_le_bytes(*b"DXT5"), 0, 0, 0, 0, 0], &[0; 16])), &["DXT5"]);
    assert_says(&error(&dxgi(2, &[0; 15])), &["ends before its pixels"]);
}

#[test]
fn cube_maps_and_volumes_are_stacked_upright() {
    let reds = |picture: &Picture| picture.bytes().iter().step_by(4).copied().collect::<Vec<_>>();
    let volume = load(&ktx2(9, [1, 2, 3, 1], b"KTXorientation\0rui\0", &[1, 2, 3, 4, 5, 6])).0;
    assert_eq!((volume.size, volume.stack), ([1, 6], Stack { shape: Shape::Volume, slices: 3 }));
    assert_eq!(reds(&volume), [2, 1, 4, 3, 6, 5]);
    assert_eq!(load(&ktx2(9, [1, 1, 0, 6], b"", &[0; 6])).0.stack.shape, Shape::Cube);

    // Each face is 2×2, and is followed by its one texel of mipmap.
    let faces: Vec<u8> = (0..6).flat_map(|face| [face, face, face, face, 99]).collect();
    let (cube, warnings) = load(&dds([0x2_0000, 0, 8, 0xff, 0, 0, 0], [2, 2, 2, 0xfe00], &faces));
    assert_eq!((cube.stack.shape, reds(&cube)), (Shape::Cube, (0..24).map(|texel| texel / 4).collect()));
    assert_says(&warnings, &["the stored mipmaps"]);
}

proptest! {
    #![proptest_config(crate::properties::seeded())]

    /// The net under the libraries would hide a panic of Pupil's own, so this looks for its message.
    #[test]
    fn a_damaged_container_gives_an_error_or_a_whole_picture(kind in 0..3_usize, edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut file = [ktx2(37, [1, 1, 0, 6], b"KTXswizzle\0rgba\0", &[7; 24]), dxgi(10, &[7; 8]), dds([0x2_0001, 0, 16, 0xff, 0, 0, 0xff00], [1, 1, 1, 0], &[7; 8])][kind].clone();
        for (place, byte) in edits {
            *place.get_mut(&mut file) = byte;
        }
        match read_first(&[("a", &file)], Files::picture).0 {
            Ok(picture) => prop_assert_eq!(values(&picture).len() as u32, 4 * picture.size[0] * picture.size[1]),
            Err(error) => prop_assert_ne!(error.message, "the image is damaged"),
        }
    }
}
