// Pupil's functions, for editors with a Rhai language server. Pupil itself does not read this file.
module static;

/// An image to draw or compute into. `.previous` is its content one frame ago, and `.depth` its depth buffer.
/// Options: `size`, `scale`, `format`, `depth`, `srgb`, `shape`.
fn target(name: String) -> Declaration;
fn target(name: String, options: Map) -> Declaration;

/// An image file, or a list of faces or layers.
/// Options: `srgb`, `filter`, `wrap`, `mipmaps`, `flip`, `shape`.
fn image(path: ?) -> Declaration;
fn image(path: ?, options: Map) -> Declaration;

/// The same image or target with its own `filter`, `wrap` and `mipmaps`.
fn sampled(resource: Declaration) -> Declaration;
fn sampled(resource: Declaration, options: Map) -> Declaration;

/// A video file as a texture that follows the clock. Options: `srgb`, `filter`, `wrap`, `mipmaps`, `flip`.
fn video(path: String) -> Declaration;
fn video(path: String, options: Map) -> Declaration;

/// The camera as a 1280×720 texture, with the options of `video`.
fn webcam() -> Declaration;
fn webcam(options: Map) -> Declaration;

/// Plays a WAV, MP3, FLAC or Ogg file, and gives a 512×2 texture: the spectrum in row 0, and the waveform in row 1.
/// Options: `volume`.
fn audio(path: String) -> Declaration;
fn audio(path: String, options: Map) -> Declaration;

/// Plays a shader's `vec2 mainSound(int samp, float time)`. Options: `fragment`, `volume`, `bind`, `push`, `defines`.
fn sound(options: Map) -> ();

/// The default sound input, laid out like `audio`.
fn microphone() -> Declaration;

/// A 256×3 texture with a column for each JavaScript key code. Rows: held, just pressed, toggled.
fn keyboard() -> Declaration;

/// A storage buffer. Options: `len` or `data`, and `dtype` or `stride`.
fn buffer(name: String, options: Map) -> Declaration;

/// A live value: a number, true or false, or 2 to 4 numbers. Options: `min`, `max`, `integer`.
fn param(name: String, value: ?) -> Declaration;
fn param(name: String, value: ?, options: Map) -> Declaration;

/// Chooses what the window shows.
fn show(thing: Declaration) -> ();

/// An OBJ, glTF or GLB file, or a map of `positions`, `normals`, `uvs`, `colors` and `indices`.
fn mesh(source: ?) -> Declaration;
fn mesh(source: ?, options: Map) -> Declaration;

/// A square mesh.
fn quad() -> Declaration;

/// A cube mesh.
fn cube() -> Declaration;

/// A sphere mesh.
fn sphere() -> Declaration;

/// A camera that the mouse orbits. Options, which may be callbacks: `eye`, `at`, `up`, `fov` or `orthographic`, `near`, `far`.
/// With `orbit: false` the mouse leaves it alone.
fn camera() -> Declaration;
fn camera(options: Map) -> Declaration;

/// The acceleration structure that `trace` binds. An item is a mesh, or a map of `mesh` and `transform`.
fn scene(meshes: Array) -> Declaration;

/// Draws into a target, or a list of them. Options: `fragment`, `vertex`, `mesh`, `camera`, `transform`, `vertices`, `topology`,
/// `instances`, `blend`, `cull`, `clear`, `dialect`, `opaque`.
/// Every pass also takes `name`, `bind`, `push`, `fits`, `replace`, `once`, `loop_budget`, `defines` and `constants`.
fn draw(target: ?, options: Map) -> ();

/// Runs a compute shader or a CUDA kernel. Options: `shader`, `entry`, `block`, `grid`, `over`, `partial`, and those of
/// every pass. For CUDA also `shared_bytes`, `args`, `time_limit`, `isolate`.
fn dispatch(options: Map) -> ();

/// An item of `args`: numbers of a type such as "u64" or "f64", or a resource as "texture", "read", "write" or "read_write".
fn arg(value: ?, kind: String) -> ?;

/// Traces a ray for each element. Options: `raygen`, `miss`, `closest_hit`, `over`, `partial`, and those of every pass.
fn trace(options: Map) -> ();

/// A GLSL function of floats and vectors, as a teacher. Options: `push`, `bind`, `defines`, `dialect`.
fn function(file: String, name: String) -> Declaration;
fn function(file: String, name: String, options: Map) -> Declaration;

/// The signed distance to a mesh, or a `function` that is one, as a teacher.
fn sdf(shape: Declaration) -> Declaration;

/// Targets or buffers with an element for each sample, as a teacher. Options: `inputs`, `outputs`, `mask`.
fn samples(options: Map) -> Declaration;

/// Trains a network on a target, a `function`, an `sdf`, an `image`, a map of images or `samples`. `.output` is its picture.
/// Options: `budget`, `bits`, `domain`, `sample`, `mips`, `optimizer`,
/// `recipe`, `iterations_per_frame`, `batch`, `rate`, `steps`, `seed`, `slices`, `loss`, `holdout`, `time`, `custom`,
/// `encoding`, `hidden`, `activation`, `inputs`, `parameter`, `backend`, `reset_on_reload`, `from`, `name`, `note`.
fn learn(teacher: ?) -> Declaration;
fn learn(teacher: ?, options: Map) -> Declaration;

/// A saved fit, with no teacher. Options: `name`, `size`, `scale`, `srgb`, `parameter`, `backend`.
fn frozen(folder: String) -> Declaration;
fn frozen(folder: String, options: Map) -> Declaration;

/// The function's result, computed again only when its arguments, up to eight, change.
fn cached(function: FnPtr) -> ?;
fn cached(function: FnPtr, a: ?) -> ?;
fn cached(function: FnPtr, a: ?, b: ?) -> ?;
fn cached(function: FnPtr, a: ?, b: ?, c: ?) -> ?;

/// A vector, from one number for all components or from numbers and shorter vectors.
fn vec2(all: ?) -> Vector;
fn vec2(x: ?, y: ?) -> Vector;
fn vec3(all: ?) -> Vector;
fn vec3(xy: ?, z: ?) -> Vector;
fn vec3(x: ?, y: ?, z: ?) -> Vector;
fn vec4(all: ?) -> Vector;
fn vec4(xyz: ?, w: ?) -> Vector;
fn vec4(xy: ?, z: ?, w: ?) -> Vector;
fn vec4(x: ?, y: ?, z: ?, w: ?) -> Vector;

/// `n / size`, rounded up.
fn groups(n: ?, size: ?) -> int;

/// A matrix that moves by `v`. `*` multiplies matrices.
fn translate(v: Array) -> Matrix;

/// A matrix that turns about `axis`.
fn rotate(axis: Array, degrees: float) -> Matrix;

/// A matrix that scales by one number or by three.
fn scale(v: ?) -> Matrix;

/// The inverse of a matrix.
fn inverse(m: Matrix) -> Matrix;

/// `x`, kept between `least` and `most`.
fn clamp(x: ?, least: ?, most: ?) -> ?;

/// `a` where `share` is 0, and `b` where it is 1.
fn mix(a: float, b: float, share: float) -> float;

/// `x - floor(x)`.
fn fract(x: float) -> float;

/// `x` to the power of `y`.
fn pow(x: float, y: float) -> float;

/// Degrees as radians.
fn radians(degrees: float) -> float;

/// Radians as degrees.
fn degrees(radians: float) -> float;
