//! Media made up in place of Shadertoy's own, near enough for a shader to look as it should.

use std::f32::consts::TAU;

use glam::{Vec3, vec3};
use image::{DynamicImage, ImageFormat, Rgba, RgbaImage};

/// One of Shadertoy's noise textures.
struct Noise {
    /// The start of its file's name.
    prefix: &'static str,
    side: u32,
    is_grey: bool,
}

const NOISES: [Noise; 5] = [
    Noise { prefix: "f735bee5", side: 256, is_grey: false },
    Noise { prefix: "0c7bf5fe", side: 256, is_grey: true },
    Noise { prefix: "3083c722", side: 64, is_grey: false },
    Noise { prefix: "0a405623", side: 64, is_grey: true },
    Noise { prefix: "cb49c003", side: 1024, is_grey: false },
];
const DITHER: &str = "85a6d686";

/// From 0 to 1.
fn random(x: u32, y: u32, seed: u32) -> f32 {
    let hash = |n: u32| (n ^ (n >> 15)).wrapping_mul(0x9e37_79b1).rotate_left(13).wrapping_mul(0x85eb_ca6b);
    (hash(hash(hash(seed + 1) ^ x) ^ y) >> 8) as f32 / (1 << 24) as f32
}

/// Smooth noise in several octaves that repeats every `side` pixels.
fn clouds(x: u32, y: u32, side: u32) -> f32 {
    let octave = |octave: u32| {
        let cells = 4 << octave;
        let step = side >> (octave + 2);
        let corner = |dx: u32, dy: u32| random((x / step + dx) % cells, (y / step + dy) % cells, octave);
        let [u, v] = [x, y].map(|at| (at % step) as f32 / step as f32).map(|t| t * t * (3.0 - 2.0 * t));
        let row = |dy: u32| corner(0, dy) * (1.0 - u) + corner(1, dy) * u;
        (row(0) * (1.0 - v) + row(1) * v) / (2 << octave) as f32
    };
    (0..5).map(octave).sum()
}

fn pixel(channels: [f32; 4]) -> Rgba<u8> {
    Rgba(channels.map(|channel| (channel * 256.0) as u8))
}

/// Encodes as JPEG if that is `name`'s extension, and as PNG otherwise.
pub fn encode(name: &str, picture: RgbaImage) -> Result<Vec<u8>, String> {
    let picture = DynamicImage::from(picture);
    let mut bytes = std::io::Cursor::new(Vec::new());
    let written = match ImageFormat::from_path(name) {
        Ok(ImageFormat::Jpeg) => picture.into_rgb8().write_to(&mut bytes, ImageFormat::Jpeg),
        _ => picture.write_to(&mut bytes, ImageFormat::Png),
    };
    written.map(|()| bytes.into_inner()).map_err(|why| format!("cannot make {name}: {why}"))
}

pub fn texture(name: &str) -> Result<Vec<u8>, String> {
    let picture = match NOISES.iter().find(|noise| name.starts_with(noise.prefix)) {
        Some(&Noise { side, is_grey: true, .. }) => RgbaImage::from_fn(side, side, |x, y| {
            let grey = random(x, y, 0);
            pixel([grey, grey, grey, 1.0])
        }),
        // Shaders get 3D noise from one look-up, because green and alpha are red and blue moved by (37, 17).
        Some(&Noise { side, is_grey: false, .. }) => RgbaImage::from_fn(side, side, |x, y| {
            let moved = |seed| random((x + side - 37) % side, (y + side - 17) % side, seed);
            pixel([random(x, y, 0), moved(0), random(x, y, 1), moved(1)])
        }),
        None if name.starts_with(DITHER) => RgbaImage::from_fn(8, 8, |x, y| {
            // This is an 8×8 Bayer matrix.
            let rank = (0..3).fold(0, |rank, bit| rank << 2 | ((x ^ y) >> bit & 1) << 1 | (y >> bit & 1));
            pixel(Vec3::splat(rank as f32 / 64.0).extend(1.0).into())
        }),
        None => RgbaImage::from_fn(256, 256, |x, y| {
            pixel(vec3(0.05, 0.04, 0.08).lerp(vec3(1.1, 0.95, 0.7), clouds(x, y, 256)).extend(1.0).into())
        }),
    };
    encode(name, picture)
}

/// Sky, a horizon and the ground. The faces are +x, −x, +y, −y, +z, −z.
pub fn cube_face(name: &str, face: usize) -> Result<Vec<u8>, String> {
    let picture = RgbaImage::from_fn(64, 64, |x, y| {
        let [u, v] = [x, y].map(|at| (at as f32 + 0.5) / 32.0 - 1.0);
        let up = [-v, -v, 1.0, -1.0, -v, -v][face] / vec3(u, v, 1.0).length();
        let far = if up > 0.0 { vec3(0.25, 0.45, 0.85) } else { vec3(0.2, 0.16, 0.12) };
        pixel(vec3(0.9, 0.88, 0.82).lerp(far, up.abs().sqrt()).extend(1.0).into())
    });
    encode(name, picture)
}

pub fn volume(name: &str) -> Result<Vec<u8>, String> {
    encode(name, RgbaImage::from_fn(32, 32 * 32, |x, y| pixel([0, 1, 2, 3].map(|seed| random(x, y, seed)))))
}

/// Four seconds of beats over a rising figure and a hiss, as a WAV file, so that every band has something to show.
pub fn sound() -> Vec<u8> {
    const RATE: u32 = 22_050;
    let sample = |at: u32| {
        let beat = at / (RATE / 2);
        let time = (at % (RATE / 2)) as f32 / RATE as f32;
        let drum = ((TAU * 60.0 * time).sin() + random(at, 0, 0) - 0.5) * (-8.0 * time).exp();
        let note = 2.0 * (110.0 * (2 + beat % 4) as f32 * time).fract() - 1.0;
        ((0.4 * drum + 0.2 * note) * f32::from(i16::MAX)) as i16
    };
    let data: Vec<u8> = (0..4 * RATE).flat_map(|at| sample(at).to_le_bytes()).collect();
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    // The format chunk says: PCM, one channel, two bytes a frame, and 16 bits a sample.
    let format = words(&[16, 1 | 1 << 16, RATE, 2 * RATE, 2 | 16 << 16]);
    let len = data.len() as u32;
    [b"RIFF", &*words(&[36 + len]), b"WAVEfmt ", &format, b"data", &words(&[len]), &data].concat()
}
