//! Fills in the texts under `shaders/nn/tiled` for a geometry, layer by layer.

use super::Gradients;
use super::geometry::{Geometry, Products, SharedMemory};
use super::partials::Biases;
use super::weights::Matrix;
use crate::kernel::{Template, shader};
use crate::nn::glsl;
use crate::nn::gradient_design::{GradientDesign, Launch};

/// Lines of points for each workgroup of `infer.comp`.
pub const LINES: u32 = 8;

const COOPERATIVE_EXTENSIONS: &str = "#extension GL_KHR_cooperative_matrix : require\n\
    #extension GL_KHR_memory_scope_semantics : require\n\
    #extension GL_KHR_shader_subgroup_basic : require\n";

/// A kernel, without the extensions and helpers that go in front of it.
struct Source<'a> {
    geometry: &'a Geometry<'a>,
    /// The values that are the same in every layer.
    common: Template,
}

fn extensions(geometry: &Geometry) -> String {
    let mut code = String::from(glsl::LOOP_ATTRIBUTES);
    if geometry.tile.cooperative {
        code += glsl::F16;
        code += COOPERATIVE_EXTENSIONS;
    }
    if geometry.converts {
        code += "#extension GL_NV_cooperative_matrix2 : require\n";
    }
    code
}

/// The extensions, which come before `io`, and the kernel, which follows it. The weights are at bindings 0 and 1.
pub fn inference_source(geometry: &Geometry, unrolls: bool) -> (String, String) {
    let model = geometry.model;
    let source = Source::new(geometry, unrolls);
    let grid = glsl::grid_buffer(model, 1, 16 * geometry.weights.chunks);
    let helpers = glsl::helpers(model, geometry.widths[0] / 4);
    let main = [source.workgroup_text(), shader!("nn/tiled/rows.glsl").into(), shader!("nn/tiled/infer.comp").into()];
    let template =
        source.common.clone().with("PACKED_BINDING", 0).with("LINES", LINES).with("FORWARD", source.forward());
    (extensions(geometry), [grid, helpers, template.fill(&main.concat())].concat())
}

pub fn gradient_design(geometry: &Geometry, unrolls: bool) -> GradientDesign {
    let source = Source::new(geometry, unrolls);
    let launch = match geometry.products {
        Some(products) => Launch::Spilled {
            source: source.products_kernel(products),
            rows: products.rows as u32,
            bytes_per_sample: 16 * source.spill_at(geometry.model.layers.len()) as u64,
        },
        None if geometry.tiling.resident => Launch::Resident,
        None => Launch::Strided,
    };
    GradientDesign {
        extensions: extensions(geometry),
        main: source.training_kernel(),
        rows: geometry.rows as u32,
        launch,
        feature_stride: geometry.widths[0],
        packing: geometry.packing(),
        gradient_places: geometry.partials.places(geometry.model, &geometry.tile),
        partial_len: 4 * geometry.partials.tiles * geometry.tile.sum_chunks(),
        partials_in_f16: false,
    }
}

fn with_shared(template: Template, shared: SharedMemory) -> Template {
    template
        .with("VALUES_AT", 0)
        .with("DELTAS_AT", shared.deltas_at)
        .with("WEIGHTS_AT", shared.weights_at)
        .with("IDENTITY_AT", shared.identity_at)
        .with("SHARED_CHUNKS", shared.chunks)
}

impl<'a> Source<'a> {
    fn new(geometry: &'a Geometry<'a>, unrolls: bool) -> Self {
        let Geometry { model, tiling, tile, widths, weights, .. } = geometry;
        let outputs = widths[widths.len() - 1];
        let staged_chunks = if weights.staged { weights.chunks } else { 0 };
        let private = tiling.gradients == Some(Gradients::Private);
        let summed_rows = if private { tiling.row_tiles * tile.m } else { geometry.rows };
        let common = with_shared(glsl::sizes(model), geometry.shared)
            .with("TILE_M", tile.m)
            .with("TILE_N", tile.n)
            .with("TILE_K", tile.k)
            .with("LANES", tile.lanes)
            .with("CHUNK", tile.chunk)
            .flag("HAS_F16", tile.cooperative)
            // A plain tile is so small that unrolling its steps would take long to compile.
            .with("STEPWISE", if unrolls && tile.cooperative { "EACH" } else { "LOOP" })
            .with("WORKERS", tiling.workers())
            .with("THREADS", geometry.threads())
            .with("COLUMN_WORKERS", tiling.column_workers)
            .with("ROW_TILES", tiling.row_tiles)
            .with("ROWS", geometry.rows)
            .with("STRIDE", geometry.stride)
            .with("SUMMED_STEPS", summed_rows / tile.k)
            .flag("OWN_ROWS", geometry.own_rows)
            .flag("CONVERTS", geometry.converts)
            .flag("PRIVATE_GRADIENTS", private)
            .flag("SPILLS", geometry.products.is_some())
            .with("STAGED_CHUNKS", staged_chunks)
            .with("STAGING_ROUNDS", staged_chunks.div_ceil(geometry.threads()))
            .with("FEATURE_QUADS", widths[0] / 4)
            .with("FEATURE_CHUNKS", widths[0] / tile.chunk)
            .with("PADDED_OUTPUT_QUADS", outputs / 4)
            .with("PADDED_OUTPUT_CHUNKS", outputs / tile.chunk)
            .with("PARTIAL_CHUNKS", geometry.partials.tiles * tile.sum_chunks())
            .with("LEAK", glsl::leak(model).unwrap_or_default());
        let mut source = Self { geometry, common };
        source.common = source.common.clone().with("SPILL_STRIDE", source.spill_at(model.layers.len()));
        source
    }

    fn workgroup_text(&self) -> String {
        let cooperative = self.geometry.tile.cooperative;
        let tiles = if cooperative { shader!("nn/tiled/cooperative.glsl") } else { shader!("nn/tiled/plain.glsl") };
        [tiles, shader!("nn/tiled/workgroup.glsl")].concat()
    }

    /// Where layer `n`'s inputs start in a sample's spilled row. Its deltas follow them.
    fn spill_at(&self, n: usize) -> usize {
        let layers = self.geometry.widths.windows(2).take(n);
        layers.map(|sides| (sides[0] + sides[1]) / self.geometry.tile.chunk).sum()
    }

    /// `base` with the values that every part of layer `n` needs.
    fn layer(&self, base: &Template, n: usize) -> Template {
        let Geometry { model, tile, widths, partials, .. } = self.geometry;
        let blocks = partials.layers[n];
        base.clone()
            .with("LAYER", n)
            .flag("IS_FIRST", n == 0)
            .flag("IS_LAST", n + 1 == model.layers.len())
            .flag("SKIPS", model.layers[n].skips)
            .with("INPUT_CHUNKS", widths[n] / tile.chunk)
            .with("OUTPUT_CHUNKS", widths[n + 1] / tile.chunk)
            .with("INPUTS_SPILL_AT", self.spill_at(n))
            .with("DELTAS_SPILL_AT", self.spill_at(n) + widths[n] / tile.chunk)
            .with("GRADIENT", format!("NET_gradient{n}"))
            .with("OUT_TILES", blocks.tiles[0])
            .with("IN_TILES", blocks.tiles[1])
            .with("OUT_WORKERS", blocks.workers[0])
            .with("IN_WORKERS", blocks.workers[1])
            .with("BLOCK_OUT", blocks.block()[0])
            .with("BLOCK_IN", blocks.block()[1])
            .with("FIRST_TILE", blocks.first_tile)
            .with("FIRST_BIAS", blocks.first_bias)
    }

    /// Adds `PRODUCT`, which takes `k` values of each sample to `n`.
    fn with_product(&self, template: Template, matrix: &Matrix, [k, n]: [usize; 2]) -> Template {
        let template = template
            .with("STEPS", k / self.geometry.tile.k)
            .with("TILES", n / self.geometry.tile.n)
            .with("OWN_TILES", self.geometry.own_tiles(n))
            .with("MATRIX_AT", matrix.at)
            .with("K_STEP", matrix.k_step)
            .with("N_STEP", matrix.n_step)
            .with("MATRIX_STRIDE", matrix.stride)
            .with("ORDER", if matrix.by_columns { "BY_COLUMNS" } else { "BY_ROWS" });
        let product = template.fill(shader!("nn/tiled/product.glsl"));
        template.with("PRODUCT", product)
    }

    /// Variables are numbered like `Geometry::widths`: 0 is the features, and layer `n` gives `values{n + 1}`.
    fn forward(&self) -> String {
        let geometry = self.geometry;
        let layer = |n: usize| {
            let weights = &geometry.weights.layers[n];
            let is_hidden = n + 1 < geometry.model.layers.len();
            let template = self
                .layer(&self.common, n)
                .with("OPERAND", format!("values{n}"))
                .with("OPERAND_AT", 0)
                .flag("IN_REGISTERS", geometry.converts && n > 0)
                .with("BIAS_AT", weights.bias_at)
                .with("VALUES", format!("values{}", n + 1))
                .with("DERIVATIVES", format!("derivatives{}", n + 1))
                .flag("KEEPS_DERIVATIVES", is_hidden && geometry.keeps_derivatives(n));
            let sides = [geometry.widths[n], geometry.widths[n + 1]];
            self.with_product(template, &weights.forward, sides).fill(shader!("nn/tiled/forward.glsl"))
        };
        (0..geometry.model.layers.len()).map(layer).collect()
    }

    fn backward(&self) -> String {
        let geometry = self.geometry;
        let layers = &geometry.model.layers;
        let layer = |n: usize| {
            let template = self.layer(&self.common, n);
            let accumulate = geometry.products.is_none().then(|| template.fill(shader!("nn/tiled/accumulate.glsl")));
            let template = template
                .with("ACCUMULATE", accumulate.unwrap_or_default())
                .with("OPERAND", format!("deltas{}", n + 1))
                .with("OPERAND_AT", geometry.shared.deltas_at)
                .flag("IN_REGISTERS", geometry.converts && n + 1 < layers.len())
                .with("DELTAS", format!("deltas{n}"))
                .with("VALUES", format!("values{n}"))
                .with("DERIVATIVES", format!("derivatives{n}"))
                .with("SKIPPED", format!("skipped{n}"))
                .with("SKIPPED_ABOVE", format!("skipped{}", n + 1))
                .flag("BELOW_SKIPS", n > 0 && layers[n - 1].skips)
                .flag("KEEPS_DERIVATIVES", n > 0 && geometry.keeps_derivatives(n - 1));
            let sides = [geometry.widths[n + 1], geometry.widths[n]];
            self.with_product(template, &geometry.weights.layers[n].backward, sides)
                .fill(shader!("nn/tiled/backward.glsl"))
        };
        (0..layers.len()).rev().map(layer).collect()
    }

    /// Adds the statements that declare and clear the gradients of `layers`, and that store them in `destination`.
    fn with_gradients(&self, base: Template, layers: std::ops::Range<usize>, destination: &str) -> Template {
        let mut declare = String::new();
        let mut clear = String::new();
        let mut put = String::new();
        for n in layers.clone() {
            let layer = self.layer(&base, n).with("DESTINATION", destination);
            declare += &layer.fill("Sum GRADIENT[BLOCK_OUT][BLOCK_IN];");
            clear += &layer.fill("EACH(o, BLOCK_OUT) EACH(i, BLOCK_IN) GRADIENT[o][i] = Sum(0.0);");
            put += &layer.fill(shader!("nn/tiled/put_block.glsl"));
        }
        if !layers.is_empty() {
            let biases = self.geometry.partials.biases[self.geometry.partials.layers[layers.start].biases];
            let Biases { slots, owners, first_tile: first } = biases;
            let arguments = format!("{destination}, {first} + s * {owners} + BLOCK, {}", self.geometry.tile.m / 4);
            declare += &format!("Sum NET_biases[{slots}];\n");
            clear += &format!("EACH(s, {slots}) NET_biases[s] = Sum(0.0);\n");
            put +=
                &format!("if (BLOCK < {owners}) EACH(s, {slots}) {{ PUT(NET_biases[s], {arguments}, BY_COLUMNS) }}\n");
        }
        base.with("DECLARE_GRADIENTS", declare).with("CLEAR_GRADIENTS", clear).with("PUT_GRADIENTS", put)
    }

    fn training_kernel(&self) -> String {
        let geometry = self.geometry;
        let summed = if geometry.products.is_some() { 0 } else { geometry.model.layers.len() };
        let destination = if geometry.regions > 0 { "NET_shared" } else { "NET_partials" };
        let template = self
            .with_gradients(self.common.clone(), 0..summed, destination)
            .with("PACKED_BINDING", 2)
            .flag("GATHERS", geometry.regions > 0)
            .with("REGIONS", geometry.regions)
            .with("OWN_QUADS", (geometry.model.dense_len / 4).div_ceil(geometry.threads()))
            .with("FORWARD", self.forward())
            .with("BACKWARD", self.backward());
        let main =
            if geometry.tiling.resident { shader!("nn/tiled/resident.comp") } else { shader!("nn/tiled/train.comp") };
        let shared =
            [shader!("nn/tiled/rows.glsl"), shader!("nn/tiled/gradients.glsl"), shader!("nn/tiled/learn.glsl")];
        template.fill(&[&self.workgroup_text(), &shared.concat(), main].concat())
    }

    fn products_kernel(&self, products: Products) -> String {
        let Geometry { model, tile, widths, .. } = self.geometry;
        let threads = products.workers * tile.lanes;
        let base = with_shared(self.common.clone(), products.shared)
            .with("WORKERS", products.workers)
            .with("THREADS", threads)
            .with("ROWS", products.rows)
            .with("SUMMED_STEPS", products.rows / tile.k);
        let layer = |n: usize| {
            let template = self.layer(&self.with_gradients(base.clone(), n..n + 1, "NET_partials"), n);
            let accumulate = template.fill(shader!("nn/tiled/accumulate.glsl"));
            let loads = (products.rows * (widths[n] + widths[n + 1]) / tile.chunk).div_ceil(threads);
            template.with("ACCUMULATE", accumulate).with("LOADS", loads).fill(shader!("nn/tiled/layer_product.glsl"))
        };
        let layers: String = (0..model.layers.len()).map(layer).collect();
        let text = [&self.workgroup_text(), shader!("nn/tiled/gradients.glsl"), shader!("nn/tiled/products.comp")];
        base.with("LAYER_PRODUCTS", layers).fill(&text.concat())
    }
}
